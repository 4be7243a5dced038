// A long list of seeds takes many calls to queue. So it is first left in Redis as text, all or nothing, and any
// member can finish the work of one that was killed half-way.
import { type Caller, FLEET_LUA, LEASE_MS, Script } from './script.ts';

/** Some seeds, one a line, named by their digest. */
interface SeedBatch {
  id: string;
  text: string;
}

/** Stores `batches`, and puts up `opened` for queueing. Those that the fleet has had before are passed over. */
export const offerSeedsScript = new Script<Caller & { batches: SeedBatch[]; opened: string[] }, unknown>(
  FLEET_LUA,
  `
requireFleet()
for _, batch in ipairs(input.batches) do
  if redis.call('SISMEMBER', key('seeded'), batch.id) == 0 then redis.call('HSET', key('seeds'), batch.id, batch.text) end
end
for order, id in ipairs(input.opened) do
  if redis.call('HEXISTS', key('seeds'), id) == 1 then redis.call('ZADD', key('seeding'), 'NX', order, id) end
end
`,
);

/** Leases the next batch that nobody is queueing. */
export const takeSeedsScript = new Script<Caller, { batch?: SeedBatch }>(
  FLEET_LUA,
  `
requireFleet()
local id = redis.call('ZRANGEBYSCORE', key('seeding'), '-inf', now, 'LIMIT', 0, 1)[1]
if not id then return end
redis.call('ZADD', key('seeding'), now + ${LEASE_MS}, id)
return { batch = { id = id, text = redis.call('HGET', key('seeds'), id) } }
`,
);

export const finishSeedsScript = new Script<Caller & { id: string }, unknown>(
  FLEET_LUA,
  `
requireFleet()
redis.call('SADD', key('seeded'), input.id)
redis.call('ZREM', key('seeding'), input.id)
redis.call('HDEL', key('seeds'), input.id)
`,
);
