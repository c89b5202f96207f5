// Usage: node walk.js <1.3|0.3> <binding> <URL> <URL of a slow agent> <text that keeps it busy>
// Walks every operation that the client has, and exits non-zero at the first miss.
import assert from 'node:assert/strict';

const [version, binding, quickURL, slowURL, hold] = process.argv.slice(2);
const { connect } = await import(`./client-${version}.js`);

// A client that starts at wiretap has to stay on it, and in its own binding.
const fetchFrom = (base) => (url, init) => {
  const { origin, pathname } = new URL(url);
  assert.equal(origin, new URL(base).origin);
  assert.equal(pathname === '/', binding === 'JSONRPC');
  return fetch(url, init);
};
const bearer = {
  async before(call) {
    const serviceParameters = { ...call.options?.serviceParameters, Authorization: `Bearer ${process.env.A2A_TOKEN}` };
    call.options = { ...call.options, serviceParameters };
  },
  async after() {},
};
const quick = await connect(quickURL, binding, fetchFrom(quickURL), [bearer]);
const slow = await connect(slowURL, binding, fetchFrom(slowURL), [bearer]);
const course = (events) => events.map((e) => e.state ?? 'artifact').filter((word, i, all) => word !== all[i - 1]).join(' ');

// stream, and continue
const first = await Array.fromAsync(quick.stream({ text: ' ' }));
assert.equal(course(first), 'submitted input-required');
const { taskId, contextId } = first[0];
assert.equal(course(await Array.fromAsync(quick.stream({ text: 'Ebb and flow, 潮.', taskId }))), 'working artifact completed');

// get
const stored = await quick.get(taskId);
assert.equal(stored.state, 'completed');
assert.deepEqual([stored.history.length, stored.history[2]], [3, 'Ebb and flow, 潮.']);
assert.deepEqual(stored.parts, ['text', 'data']);
assert.deepEqual((await quick.get(taskId, 1)).history, ['Ebb and flow, 潮.']);

// send
const sent = await quick.send({ text: 'A second task.', contextId });
assert.deepEqual([sent.state, sent.contextId, sent.parts], ['completed', contextId, ['text', 'data']]);

// list
if (quick.list) {
  const one = await quick.list({ contextId, pageSize: 1 });
  const two = await quick.list({ contextId, pageSize: 1, pageToken: one.nextPageToken });
  assert.deepEqual([one.tasks[0].id, two.tasks[0].id, two.totalSize, two.nextPageToken], [sent.taskId, taskId, 2, '']);
  assert.deepEqual((await quick.list({ contextId: 'unused' })).tasks, []);
}

// resubscribe to a parked task, which a reply takes to its end
const parked = await quick.send({ text: ' ' });
const following = quick.subscribe(parked.taskId);
assert.equal((await following.next()).value.state, 'input-required');
assert.equal((await quick.send({ text: 'Here it is.', taskId: parked.taskId })).state, 'completed');
assert.equal(course(await Array.fromAsync(following)), 'working artifact completed');

// resubscribe to a running task, and cancel it
const running = await slow.send({ text: hold, wait: false });
const watching = slow.subscribe(running.taskId);
assert.match((await watching.next()).value.state, /submitted|working/);
assert.equal((await slow.cancel(running.taskId)).state, 'canceled');
assert.equal((await Array.fromAsync(watching)).at(-1).state, 'canceled');

// push configs
await quick.setPush(taskId, 'hook', quickURL);
assert.deepEqual(await quick.pushURLs(taskId), [quickURL]);
await quick.deletePush(taskId, 'hook');
assert.deepEqual(await quick.pushURLs(taskId), []);

// errors come as the client's own types
const named = (pattern) => (error) => (assert.match(`${error.name} ${error.cause?.name} ${error.message}`, pattern), true);
await assert.rejects(quick.get('unknown'), named(/TaskNotFound/));
await assert.rejects(quick.cancel(taskId), named(/TaskNotCancelable/));
await assert.rejects(Array.fromAsync(quick.subscribe(taskId)), named(/UnsupportedOperation/));

console.log('walked');
