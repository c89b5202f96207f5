// The 0.3 client, behind the few calls that walk.js makes. It cannot list tasks,
// and the agents serve it over JSON-RPC only.
import { ClientFactory, JsonRpcTransportFactory } from 'a2a-sdk-0.3/client';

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

export async function connect(url, _binding, fetchImpl, interceptors) {
  const client = await new ClientFactory({ transports: [new JsonRpcTransportFactory({ fetchImpl })], clientConfig: { interceptors } }).createFromUrl(url);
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
