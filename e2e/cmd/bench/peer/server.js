// The least server on @a2a-js/sdk that sends revisor's events. It keeps no log,
// checks no header, and counts only ASCII text correctly.
import { randomUUID } from "node:crypto";
import { Role, TaskState } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { agentCardHandler, jsonRpcHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import express from "express";

const textPart = (value) => ({ content: { $case: "text", value }, mediaType: "text/plain" });
const dataPart = (value) => ({ content: { $case: "data", value }, mediaType: "application/json" });

function count(text) {
  const words = text.toLowerCase().match(/\w+/g) ?? [];
  const uses = new Map();
  for (const word of words) if (word.length >= 4) uses.set(word, (uses.get(word) ?? 0) + 1);
  return {
    characters: text.length,
    words: words.length,
    sentences: text.match(/\w[^.!?]*/g)?.length ?? 0,
    averageWordLength: Math.round((100 * words.join("").length) / words.length) / 100,
    topWords: [...uses].sort((a, b) => b[1] - a[1]).slice(0, 5).map(([word, count]) => ({ word, count })),
  };
}

const executor = {
  async execute({ taskId, contextId, userMessage }, bus) {
    const status = (state, text) => ({
      state,
      timestamp: new Date().toISOString(),
      message: text && { messageId: randomUUID(), taskId, contextId, role: Role.ROLE_AGENT, parts: [textPart(text)] },
    });
    const say = (state, text) => bus.publish(AgentEvent.statusUpdate({ taskId, contextId, status: status(state, text) }));

    bus.publish(AgentEvent.task({ id: taskId, contextId, status: status(TaskState.TASK_STATE_SUBMITTED), history: [userMessage], artifacts: [] }));
    say(TaskState.TASK_STATE_WORKING, "Reading the text.");
    say(TaskState.TASK_STATE_WORKING, "Counting words and sentences.");
    const stats = count(userMessage.parts[0].content.value);
    const sentence = `The text has ${stats.characters} characters, ${stats.words} words and ${stats.sentences} sentences.`;
    const artifact = { artifactId: "text-stats", name: "text-stats", parts: [textPart(sentence), dataPart(stats)] };
    bus.publish(AgentEvent.artifactUpdate({ taskId, contextId, artifact, lastChunk: true }));
    say(TaskState.TASK_STATE_COMPLETED);
    bus.finished();
  },
  async cancelTask() {},
};

const port = Number(process.env.PORT);
const card = {
  name: "Peer",
  description: "Counts the words of a text.",
  version: "1.0.0",
  capabilities: { streaming: true, extensions: [] },
  defaultInputModes: ["text/plain"],
  defaultOutputModes: ["text/plain", "application/json"],
  skills: [],
  supportedInterfaces: [{ url: `http://127.0.0.1:${port}/`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
};
const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);

express()
  .use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }))
  .use("/", jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }))
  .listen(port, "127.0.0.1");
