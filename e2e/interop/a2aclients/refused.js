// Usage: node refused.js <URL>
// A 0.3 client finds neither REST nor gRPC in the card. One that has their
// addresses from elsewhere is told what to use.
import assert from 'node:assert/strict';
import { ClientFactory, RestTransportFactory } from 'a2a-sdk-0.3/client';
import { GrpcTransportFactory } from 'a2a-sdk-0.3/client/grpc';

const card = await (await fetch(new URL('.well-known/agent-card.json', process.argv[2]))).json();
const message = { kind: 'message', messageId: 'm', role: 'user', parts: [{ kind: 'text', text: 'x' }] };
const advice = /use A2A 1\.0, or 0\.3 over JSON-RPC/;

for (const [binding, Transport] of [['HTTP+JSON', RestTransportFactory], ['GRPC', GrpcTransportFactory]]) {
  const factory = new ClientFactory({ transports: [new Transport()] });
  await assert.rejects(factory.createFromAgentCard(card), /No compatible transport/);

  const { url } = card.supportedInterfaces.find((endpoint) => endpoint.protocolBinding === binding);
  const client = await factory.createFromAgentCard({ ...card, url, preferredTransport: binding });
  await assert.rejects(client.sendMessage({ message }), advice);
  await assert.rejects(Array.fromAsync(client.sendMessageStream({ message })), advice);
}

console.log('refused');
