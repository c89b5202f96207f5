// The 0.3 client, behind the few calls that walk.js makes. It cannot list tasks.
import { ClientFactory, JsonRpcTransportFactory, RestTransportFactory } from 'a2a-sdk-0.3/client';
import { GrpcTransportFactory } from 'a2a-sdk-0.3/client/grpc';

const request = ({ text, taskId, contextId, wait = true }) => ({
  message: { kind: 'message', messageId: crypto.randomUUID(), role: 'user', parts: [{ kind: 'text', text }], taskId, contextId },
  configuration: { blocking: wait },
});

const brief = (value) => ({
  taskId: value.id ?? value.taskId,
  contextId: value.contextId,
  state: value.status?.state,
  history: value.history?.map((message) => message.parts[0].text),
  parts: value.artifacts?.[0]?.parts.map((part) => part.kind),
});

async function* briefs(stream) {
  for await (const event of stream) yield brief(event);
}

export async function connect(url, binding, fetchImpl, interceptors) {
  const Factory = { JSONRPC: JsonRpcTransportFactory, 'HTTP+JSON': RestTransportFactory, GRPC: GrpcTransportFactory }[binding];
  const client = await new ClientFactory({ transports: [new Factory({ fetchImpl })], clientConfig: { interceptors } }).createFromUrl(url);
  return {
    send: async (message) => brief(await client.sendMessage(request(message))),
    stream: (message) => briefs(client.sendMessageStream(request(message))),
    get: async (id, historyLength) => brief(await client.getTask({ id, historyLength })),
    cancel: async (id) => brief(await client.cancelTask({ id })),
    subscribe: (id) => briefs(client.resubscribeTask({ id })),
    setPush: (taskId, id, url) => client.setTaskPushNotificationConfig({ taskId, pushNotificationConfig: { id, url } }),
    pushURLs: async (id) => (await client.listTaskPushNotificationConfig({ id })).map((config) => config.pushNotificationConfig.url),
    deletePush: (id, pushNotificationConfigId) => client.deleteTaskPushNotificationConfig({ id, pushNotificationConfigId }),
  };
}
