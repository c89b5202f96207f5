// An agent on @a2a-js/sdk. Usage: node agent.js 1.3|0.3 JSONRPC|HTTP+JSON streaming|polled
//
// It asks back on "question", works until cancelled on "hold", finishes a held
// task on "release", answers "direct" with a bare Message, and else echoes,
// with a picture on "draw".
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import express from "express";

const [version, binding, mode] = process.argv.slice(2);
const sdk = version === "1.3" ? "a2a-sdk-v1" : "a2a-sdk-v0";
const { TaskState, Role } = await import(sdk);
const { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } = await import(`${sdk}/server`);
const { agentCardHandler, jsonRpcHandler, restHandler, UserBuilder } = await import(`${sdk}/server/express`);

// The two generations spell the same things differently.
const dialects = {
  1.3: {
    text: (value) => ({ content: { $case: "text", value } }),
    data: (value) => ({ content: { $case: "data", value } }),
    file: (filename, mediaType, value) => ({ content: { $case: "raw", value }, filename, mediaType }),
    read: ({ content, filename }) => (content.$case === "raw" ? `${filename}=${Buffer.from(content.value)}` : content.value),
    state: (name) => TaskState[`TASK_STATE_${name.toUpperCase().replace("-", "_")}`],
    message: (parts) => ({ messageId: randomUUID(), role: Role.ROLE_AGENT, parts }),
    event: (kind, body) => AgentEvent[kind](body),
    address: (url) => ({ supportedInterfaces: [{ url, protocolBinding: binding, protocolVersion: "1.0" }] }),
  },
  0.3: {
    text: (text) => ({ kind: "text", text }),
    data: (data) => ({ kind: "data", data }),
    file: (name, mimeType, bytes) => ({ kind: "file", file: { name, mimeType, bytes: bytes.toString("base64") } }),
    read: ({ text, data, file }) => (file ? `${file.name}=${Buffer.from(file.bytes, "base64")}` : (text ?? data)),
    state: (name) => name,
    message: (parts) => ({ kind: "message", messageId: randomUUID(), role: "agent", parts }),
    event: (kind, body) => ({ ...body, kind: kind.replace("Update", "-update") }),
    // JSON-RPC is the default, which many cards leave unsaid.
    address: (url) => ({ url, protocolVersion: "0.3.0", ...(binding !== "JSONRPC" && { preferredTransport: binding }) }),
  },
};
const say = dialects[version];

const held = new Map(); // task id to the function that ends it

const executor = {
  async execute({ taskId, contextId, task, userMessage }, bus) {
    const input = userMessage.parts.map(say.read);
    const publish = (kind, body) => bus.publish(say.event(kind, { taskId, contextId, ...body }));
    const artifact = (append, ...parts) => publish("artifactUpdate", { append, artifact: { artifactId: "answer", name: "answer", parts } });
    const status = (name, text) =>
      publish("statusUpdate", {
        final: name !== "working",
        status: { state: say.state(name), timestamp: new Date().toISOString(), message: text && say.message([say.text(text)]) },
      });

    if (input[0] === "direct" || input[0] === "release") {
      if (input[0] === "release") held.forEach((end) => end("completed"));
      bus.publish(say.event("message", { ...say.message([say.text("no task")]), contextId }));
      return bus.finished();
    }
    bus.publish(say.event("task", task ?? { id: taskId, contextId, status: { state: say.state("submitted") }, history: [userMessage], artifacts: [] }));
    if (input[0] === "question") {
      status("input-required", "Which colour?");
      return bus.finished();
    }
    status("working", "thinking");
    artifact(false, say.text("echo: "));
    const ending = input[0] === "hold" ? await new Promise((end) => held.set(taskId, end)) : "completed";
    held.delete(taskId);
    if (ending === "completed") {
      artifact(true, say.text(input[0]), say.data({ got: input.slice(1) }));
      if (input[0] === "draw") artifact(true, say.file("dot.png", "image/png", Buffer.from([0x89, 0x50])));
    }
    status(ending);
    bus.finished();
  },
  async cancelTask(taskId) {
    held.get(taskId)?.("canceled");
  },
};

const app = express();
const server = app.listen(0, "127.0.0.1");
await once(server, "listening");
const url = `http://127.0.0.1:${server.address().port}`;

const card = {
  name: `Echo ${version}`,
  description: "Echoes what it is sent.",
  version: "1.0.0",
  capabilities: { streaming: mode === "streaming", extensions: [] },
  defaultInputModes: ["text/plain"],
  defaultOutputModes: ["text/plain"],
  skills: [],
  ...say.address(`${url}/a2a`),
};
const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
app.use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }));
app.use("/a2a", (binding === "JSONRPC" ? jsonRpcHandler : restHandler)({ requestHandler, userBuilder: UserBuilder.noAuthentication }));

console.log(url);
process.stdin.on("end", () => process.exit()).resume();
