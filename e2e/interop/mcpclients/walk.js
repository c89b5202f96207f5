// Calls all four tools with the official client, against agent.js.
// Usage: node walk.js http URL | node walk.js stdio PROGRAM
//
// Once it has listed the tools, the client checks every result against the
// tool's output schema.
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [kind, target] = process.argv.slice(2);
const client = new Client({ name: "walk", version: "1" });
await client.connect(
  kind === "http"
    ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers: { Authorization: `Bearer ${process.env.MCP_TOKEN}` } } })
    : new StdioClientTransport({ command: target, args: ["stdio"], env: process.env }),
);

const { tools } = await client.listTools();
assert.deepEqual(tools.map((tool) => tool.name).sort(), ["a2a_ask", "a2a_cancel", "a2a_card", "a2a_task"]);

async function call(name, args, want = {}, options = {}) {
  const { structuredContent, content, isError = false } = await client.callTool({ name, arguments: args }, undefined, options);
  const got = { ...structuredContent, isError, content, answer: structuredContent.artifacts?.[0].text };
  for (const [key, value] of Object.entries({ isError: false, ...want })) {
    assert.deepEqual(got[key], value, `${key} of ${name} ${JSON.stringify(args)}:\n${content[0].text}`);
  }
  return got;
}
const completed = (answer) => ({ outcome: "task", state: "TASK_STATE_COMPLETED", answer });

const card = await call("a2a_card", {});
assert.match(card.card.name, /^Echo/);
await call("a2a_card", { agent: "nobody" }, { isError: true });
await call("a2a_ask", { text: "direct" }, { outcome: "message", answer: "no task" });

const drawn = await call("a2a_ask", { text: "draw", files: [{ name: "a.txt", content: "é" }] }, completed("echo: draw"));
assert.deepEqual(drawn.artifacts[0].data, [{ got: ["a.txt=é"] }]);
assert.deepEqual(drawn.content[1], { type: "image", data: "iVA=", mimeType: "image/png" });

const echo = await call("a2a_ask", { text: "hi", data: { n: 1 } }, completed("echo: hi"));
assert.deepEqual(echo.artifacts[0].data, [{ got: [{ n: 1 }] }]);
await call("a2a_task", { taskId: echo.taskId }, { ...completed("echo: hi"), artifacts: echo.artifacts });
await call("a2a_task", { taskId: "unknown" }, { isError: true });

const asked = await call("a2a_ask", { text: "question", contextId: echo.contextId }, { outcome: "interrupted", statusText: "Which colour?", contextId: echo.contextId });
await call("a2a_ask", { text: "blue", taskId: asked.taskId }, { ...completed("echo: blue"), taskId: asked.taskId });

const doomed = await call("a2a_ask", { text: "hold", waitSeconds: 0 }, { outcome: "running" });
await call("a2a_cancel", { taskId: doomed.taskId }, { outcome: "task", state: "TASK_STATE_CANCELED", answer: "echo: " });

// Hang up at the first progress, find the work again, and wait for the rest.
const hangUp = new AbortController();
let first;
await assert.rejects(
  call("a2a_ask", { text: "hold", requestId: "work" }, {}, {
    signal: hangUp.signal,
    onprogress: ({ message }) => ((first ??= message), hangUp.abort()),
  }),
);
await call("a2a_task", { requestId: "work" }, { outcome: "running" }); // unlike the list, this waits for the id to be recorded
const { taskId, contextId } = (await call("a2a_task", {})).tasks.find((task) => task.requestId === "work");
assert.ok(first.includes(taskId) && first.includes(contextId), first);
let released;
await call("a2a_task", { requestId: "work", waitSeconds: 50 }, { ...completed("echo: hold"), taskId }, {
  onprogress: () => (released ??= call("a2a_ask", { text: "release" })),
});
await released;

const long = "語".repeat(30_000);
let page = await call("a2a_ask", { text: long });
let joined = page.answer;
while (page.nextCursor) {
  page = await call("a2a_task", { taskId: page.taskId, cursor: page.nextCursor });
  joined += page.answer ?? "";
}
assert.equal(joined, `echo: ${long}`);

await client.close();
console.log("walked");
