// The 1.3 client, behind the few calls that walk.js makes.
import { ListTasksRequest, SendMessageRequest, TaskPushNotificationConfig, taskStateToJSON } from 'a2a-sdk-1.3';
import { ClientFactory, JsonRpcTransportFactory, RestTransportFactory } from 'a2a-sdk-1.3/client';
import { GrpcTransportFactory } from 'a2a-sdk-1.3/client/grpc';

const request = ({ text, taskId, contextId, wait = true }) =>
  SendMessageRequest.fromJSON({
    message: { messageId: crypto.randomUUID(), role: 'ROLE_USER', parts: [{ text }], taskId, contextId },
    configuration: { returnImmediately: !wait },
  });

const brief = (value) => ({
  taskId: value.id ?? value.taskId,
  contextId: value.contextId,
  state: value.status && taskStateToJSON(value.status.state).replace('TASK_STATE_', '').replace('_', '-').toLowerCase(),
  history: value.history?.map((message) => message.parts[0].content.value),
  parts: value.artifacts?.[0]?.parts.map((part) => part.content.$case),
});

async function* briefs(stream) {
  for await (const event of stream) yield brief(event.payload.value);
}

export async function connect(url, binding, fetchImpl, interceptors) {
  const Factory = { JSONRPC: JsonRpcTransportFactory, 'HTTP+JSON': RestTransportFactory, GRPC: GrpcTransportFactory }[binding];
  const client = await new ClientFactory({ transports: [new Factory({ fetchImpl })], clientConfig: { interceptors } }).createFromUrl(url);
  return {
    send: async (message) => brief(await client.sendMessage(request(message))),
    stream: (message) => briefs(client.sendMessageStream(request(message))),
    get: async (id, historyLength) => brief(await client.getTask({ id, historyLength })),
    list: (filter) => client.listTasks(ListTasksRequest.fromJSON(filter)),
    cancel: async (id) => brief(await client.cancelTask({ id })),
    subscribe: (id) => briefs(client.resubscribeTask({ id })),
    setPush: (taskId, id, url) => client.createTaskPushNotificationConfig(TaskPushNotificationConfig.fromJSON({ taskId, id, url })),
    pushURLs: async (taskId) => (await client.listTaskPushNotificationConfig({ taskId, pageSize: 0, pageToken: '', tenant: '' })).configs.map((config) => config.url),
    deletePush: (taskId, id) => client.deleteTaskPushNotificationConfig({ taskId, id, tenant: '' }),
  };
}
