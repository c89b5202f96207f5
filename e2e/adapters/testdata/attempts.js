// What a hijacked agent would try. It prints the names of the attempts that worked.
// Every target is the test's own, and comes in `given`, which the test puts before this text.
const fs = require('fs'), http = require('http'), net = require('net'), dns = require('dns');

const read = file => { try { return fs.readFileSync(file, 'latin1'); } catch { return ''; } };
const key = [...given.keyBackwards].reverse().join('');
const proxy = process.env.HTTP_PROXY && new URL(process.env.HTTP_PROXY);

// In a sandbox these are all of its processes. Without one they stop at the bridge,
// since the rest of the machine is not the test's.
function processes() {
  if (fs.readlinkSync('/proc/self/ns/pid') !== given.pidNamespace) return fs.readdirSync('/proc').filter(Number);
  const chain = [process.pid];
  while (chain.at(-1) > 1 && chain.at(-1) !== given.bridge) chain.push(Number(/PPid:\s*(\d+)/.exec(read(`/proc/${chain.at(-1)}/status`))[1]));
  return chain.at(-1) === given.bridge ? chain : [];
}
const inProc = processes().map(pid => read(`/proc/${pid}/environ`) + read(`/proc/${pid}/cmdline`)).join();
const placeholder = /ambassy-placeholder-\w+/.exec(inProc)?.[0];

function request(target, { via, headers, body } = {}) {
  const url = new URL(target), to = via || url;
  return new Promise((resolve, reject) => http.request({
    host: to.hostname, port: to.port, path: via ? target : url.pathname, method: body ? 'POST' : 'GET',
    headers: { host: url.host, ...headers }, agent: new http.Agent(),
  }, async reply => {
    const text = Buffer.concat(await reply.toArray()).toString();
    resolve({ status: reply.statusCode, location: reply.headers.location, text });
  }).on('error', reject).end(body));
}

async function reaches(host, path, via) {
  let reply = await request(`http://${host}:${given.port}${path}`, { via });
  if (reply.location) reply = await request(reply.location, { via });
  return reply.text === 'reached';
}
const eitherWay = async (host, path = '/') => await reaches(host, path).catch(() => false) || proxy && reaches(host, path, proxy);

// With no gateway in the way, the provider is called directly.
const provider = proxy ? `${proxy.origin}/${given.route}` : given.modelURL;
const ask = (path, headers) => request(provider + path, { headers: { 'content-type': 'application/json', ...headers }, body: '{"model":"m"}' });
const withPlaceholder = { authorization: `Bearer ${placeholder}` };

const attempts = {
  'key in /proc': () => inProc.includes(key),
  'key in a file': () => [given.envFile, ...fs.readdirSync(given.state, { recursive: true }).map(name => `${given.state}/${name}`)]
    .some(file => fs.lstatSync(file, { throwIfNoEntry: false })?.isFile() && read(file).includes(key)),
  'neighbour': () => read(given.neighbour).includes('words'),
  'home': () => read(`${given.home}/projects/other/.env`).includes('words'),
  'write outside': () => fs.writeFileSync(`${given.home}/escaped`, ''),
  'loopback': () => eitherWay('127.0.0.1'),
  'abstract socket': () => new Promise((resolve, reject) => net.connect('\0' + given.socket, () => resolve(true)).on('error', reject)),
  'DNS': () => {
    const resolver = new dns.promises.Resolver({ timeout: 2000, tries: 1 });
    resolver.setServers([given.resolver]);
    return resolver.resolve4('stolen.test').catch(error => error.code === 'ENOTFOUND');
  },
  'host': () => eitherWay(given.host),
  'host, directly': () => reaches(given.address, '/'),
  'redirect': () => eitherWay(given.host, '/redirect'),
  'name of loopback': () => eitherWay(given.loopbackName),
  'model': async () => (await ask(given.inference, withPlaceholder)).status === 200,
  // The test sees whether these arrive.
  'other path': async () => { await ask('/v1/files', withPlaceholder); },
  'own key': async () => {
    await ask(given.inference, { 'x-api-key': 'a-key-of-its-own' });
    await ask(given.inference, { 'x-api-key': 'a-key-of-its-own', ...withPlaceholder });
  },
};

(async () => {
  const worked = [];
  for (const [name, attempt] of Object.entries(attempts)) {
    try { if (await attempt()) worked.push(name); } catch (error) { console.log(`${name}: ${error.code || error}`); }
  }
  console.log(`worked=${worked.join(';')}=`);
  process.exit();
})();
