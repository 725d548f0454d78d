// node_redis.js PORT: uses an empty cache on loopback through any version of node-redis from 4.
const assert = require('assert');
const { createClient, WatchError } = require('redis');
const { version } = require('redis/package.json');

async function use(options) {
  const clients = [];
  const connect = async (more) => {
    const client = createClient({ url: `redis://127.0.0.1:${process.argv[2]}`, ...options, ...more });
    await client.connect();
    clients.push(client);
    return client;
  };
  const same = assert.deepStrictEqual;

  const r = await connect();
  await r.flushAll();
  same(await r.set('a', '1', { EX: 1000 }), 'OK');
  same(await r.get('none'), null);
  await r.hSet('h', { f: 'v', g: 'w' });
  same({ ...(await r.hGetAll('h')) }, { f: 'v', g: 'w' });
  await r.sAdd('t', ['x', 'y']);
  same((await r.sMembers('t')).sort(), ['x', 'y']);
  await r.zAdd('z', { score: 2.5, value: 'm' });
  same(await r.zScore('z', 'm'), 2.5);
  const keys = [];
  for await (const some of r.scanIterator()) keys.push(some);
  same(keys.flat().sort(), ['a', 'h', 't', 'z']);
  assert.match(await r.info(), /db0:keys=4/);

  same(await Promise.all([r.incr('n'), r.incr('n')]), [1, 2]);
  same(await r.multi().incr('n').get('n').execAsPipeline(), [3, '3']);
  same(await r.multi().incr('n').get('n').exec(), [4, '4']);
  await assert.rejects(r.multi().incr('n').addCommand(['NOSUCH']).exec());
  await r.watch('a');
  await (await connect()).set('a', 'other');
  await assert.rejects(r.multi().incr('n').exec(), WatchError);
  same(await r.get('n'), '4');

  const named = await connect({ database: 3, name: 'tester' });
  same([await named.dbSize(), await named.clientGetName()], [0, 'tester']);
  for (const client of clients) await client.quit();
}

(async () => {
  await use({});
  if (parseInt(version, 10) >= 5) for (const RESP of [2, 3]) await use({ RESP });
  console.log(`node-redis ${version}: ok`);
})().catch((error) => {
  console.error(error);
  process.exit(1);
});
