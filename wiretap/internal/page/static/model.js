// From records to contexts, tasks, timelines and artifacts. Nothing here touches the page.

const terminal = new Set(["COMPLETED", "FAILED", "CANCELED", "REJECTED"]);

// A problem is a protocol fault, an error, or an exchange that the agent or the guard broke off.
export function isProblem(record) {
  return record.type === "fault" || record.kind === "error" || record.status >= 400 || record.outcome === "upstream_broke";
}

function ensure(map, key, make) {
  if (!map.has(key)) map.set(key, make());
  return map.get(key);
}

// threadsOf groups exchanges by task, oldest first. Calls that name no task
// make one thread for each context, and one for the rest.
export function threadsOf(records) {
  const exchanges = new Map();
  for (const record of records) {
    ensure(exchanges, record.exchange, () => ({ id: record.exchange, records: [] })).records.push(record);
  }
  const threads = new Map();
  for (const exchange of exchanges.values()) {
    const { taskId = "", contextId = "" } = exchange.records.at(-1);
    const key = taskId ? `task ${taskId}` : `context ${contextId}`;
    const thread = ensure(threads, key, () => ({ key, taskId, contextId, exchanges: [], records: [] }));
    thread.contextId ||= contextId;
    thread.exchanges.push(exchange);
    thread.records.push(...exchange.records);
  }
  for (const thread of threads.values()) {
    thread.records.sort((a, b) => a.number - b.number);
    thread.timeline = timelineOf(thread.records);
    thread.problems = thread.records.filter(isProblem).length;
    thread.title = titleOf(thread);
  }
  return [...threads.values()];
}

function titleOf(thread) {
  if (!thread.taskId && !thread.contextId) return "Cards, lists and other calls";
  const asked = thread.records.find((r) => r.type === "request" && r.text?.trim());
  return asked?.text ?? (thread.taskId ? `Task ${thread.taskId}` : "Calls without a task");
}

// timelineOf keeps each change of state. It stops at the ending, as a slower
// subscriber may still be told of earlier states.
function timelineOf(records) {
  const steps = [];
  for (const record of records) {
    if (!record.state || record.state === steps.at(-1)?.state) continue;
    const afterMs = Date.parse(record.ts) - Date.parse(records[0].ts);
    steps.push({ number: record.number, state: record.state, afterMs });
    if (terminal.has(record.state)) break;
  }
  return steps;
}

export function matches(thread, filter) {
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  return words.every((word) => thread.records.some((record) => searchable(record).includes(word)));
}

function searchable(r) {
  r.searchable ??= [r.call, r.url, r.status, r.taskId, r.contextId, r.state, r.text, r.body, r.fault, r.cause].join("\n").toLowerCase();
  return r.searchable;
}

// artifactsOf assembles each exchange by itself, since two subscribers are both
// sent every chunk, and keeps the best version of each artifact.
export function artifactsOf(thread) {
  const best = new Map();
  for (const exchange of thread.exchanges) {
    for (const artifact of assemble(exchange.records)) {
      const rival = best.get(artifact.id);
      if (!rival || isBetter(artifact, rival)) best.set(artifact.id, artifact);
    }
  }
  return [...best.values()];
}

function isBetter(a, b) {
  const length = (artifact) => artifact.parts.reduce((sum, part) => sum + part.text.length, 0);
  return a.partial || b.partial ? length(a) > length(b) : a.updated > b.updated;
}

function assemble(records) {
  const all = new Map();
  for (const record of records) {
    for (const { id, name, parts = [] } of record.artifacts ?? []) {
      if (!record.append || !all.has(id)) all.set(id, { id, name, parts: [], partial: Boolean(record.append) });
      const artifact = all.get(id);
      artifact.name = name ?? artifact.name;
      artifact.partial ||= Boolean(record.truncated);
      artifact.updated = record.number;
      for (const part of parts) {
        const last = artifact.parts.at(-1);
        if (part.kind === "text" && last?.kind === "text") last.text += part.text;
        else artifact.parts.push({ ...part });
      }
    }
  }
  return all.values();
}

// curlOf gives the command that sends a request through the tap again.
export function curlOf(request, origin) {
  const words = [`curl -sS -N --globoff -X ${quote(request.method)} ${quote(origin + request.url)}`];
  for (const { name, value } of request.headers ?? []) {
    if (["Content-Length", "Content-Encoding", "Accept-Encoding", "Connection", "User-Agent"].includes(name)) continue;
    if (name === "Authorization" && /^bearer /i.test(value)) words.push(`-H "Authorization: Bearer $A2A_TOKEN"`);
    else words.push(`-H ${quote(`${name}: ${value}`)}`);
  }
  if (request.body) words.push(`--data-raw ${quote(request.body)}`); // --data would read a body that starts with @ as a file name
  return words.join(" \\\n  ");
}

// quote makes one shell word. A control character would act on the terminal as
// it is pasted, inside quotes or not, so it is spelt out in the $'…' form.
function quote(text) {
  const spell = (character) => [...new TextEncoder().encode(character)].map((byte) => `\\x${byte.toString(16).padStart(2, "0")}`).join("");
  return `'${text.replaceAll("'", `'\\''`).replace(/\p{Cc}/gu, (character) => `'$'${spell(character)}''`)}'`;
}

// indent lays JSON out for reading. It works on the text, as parsing and
// printing would round large numbers and drop repeated keys.
export function indent(json) {
  try {
    JSON.parse(json);
  } catch {
    return json;
  }
  let depth = 0;
  const newLine = () => "\n" + "  ".repeat(Math.min(depth, 20));
  // A token is a string, a small flat object (kept on one line), an empty list, a sign or white space.
  return json.replace(/"(?:[^"\\]|\\.)*"|\{(?:"[^"\\]{0,24}"|[^{}[\]"]){0,14}\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") return depth++, token + newLine();
    if (token === "}" || token === "]") return depth--, newLine() + token;
    if (token === ",") return token + newLine();
    return token === ":" ? ": " : token.trim();
  });
}
