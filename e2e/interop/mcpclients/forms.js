// Answers a coding agent's question in a form, within a call and within an MCP task.
// Usage: node forms.js http URL | node forms.js stdio PROGRAM
//
// The client checks each form, and each message about a task, against MCP's schemas.
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { CallToolResultSchema, ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const [kind, target] = process.argv.slice(2);
const { ASKS, FAILS, STALLS, MCP_TOKEN } = process.env; // prompts that make the agent do so
const client = new Client({ name: "forms", version: "1" }, { capabilities: { elicitation: { form: {} } } });
const answers = [];
const forms = [];
client.setRequestHandler(ElicitRequestSchema, ({ params }) => (forms.push(params), answers.shift()));
await client.connect(
  kind === "http"
    ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers: { Authorization: `Bearer ${MCP_TOKEN}` } } })
    : new StdioClientTransport({ command: target, args: ["stdio"], env: process.env }),
);
await client.listTools();

const ask = (text) => ({ name: "a2a_ask", arguments: { text } });
const accept = (content) => ({ action: "accept", content });
const good = { colour: "blue", coats: 2, rooms: ["hall"] };
function painted({ structuredContent }) {
  assert.equal(structuredContent.state, "TASK_STATE_COMPLETED");
  assert.match(structuredContent.artifacts[0].text, /"coats":2,"colour":"blue","rooms":\["hall"\]/);
}

answers.push(accept({ ...good, coats: 9 }), accept(good));
painted(await client.callTool(ask(ASKS)));
assert.deepEqual(forms[0].requestedSchema.properties.colour.oneOf.map((choice) => choice.const), ["red", "blue"]);
assert.deepEqual(forms[0].requestedSchema.required, ["colour"]);
assert.match(forms[1].message, /at most 3/);

answers.push({ action: "decline" });
assert.equal((await client.callTool(ask(ASKS))).structuredContent.outcome, "interrupted");

const { tasks } = client.experimental;
const start = (text) => tasks.callToolStream(ask(text), CallToolResultSchema, { task: {} });
answers.push(accept(good));
const told = await Array.fromAsync(start(ASKS));
assert.equal(told[0].type, "taskCreated");
painted(told.at(-1).result);

const failing = (await start(FAILS).next()).value.task.taskId;
assert.equal((await tasks.getTaskResult(failing, CallToolResultSchema)).isError, true);
const stalling = (await start(STALLS).next()).value.task.taskId;
assert.equal((await tasks.cancelTask(stalling)).status, "cancelled");
assert.deepEqual((await tasks.listTasks()).tasks.map((task) => task.status).sort(), ["cancelled", "completed", "failed"]);

await client.close();
console.log("answered");
