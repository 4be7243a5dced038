// A target's bucket, slots, holds and learned rate, as all processes share them. Each process also appends what it
// has sent and received to the target's log, and gets what the others have appended since it last asked.
//
// The controller, its estimates and the length of each hold are decided in TypeScript, by each process's own
// LocalLimiter. What is here reads and writes one shared record in one step, by the server's clock. That includes the
// refilling of the bucket, which pacing/ also has: decided outside, a permit would cost a second round trip, and two
// processes would keep spoiling each other's attempts at a busy target.
import type { Feedback } from '../../pacing/limiter.ts';
import type { HeaderList } from '../../protocol/headers.ts';
import { LEASE_MS, Script } from './script.ts';

/** JSON has no infinity. */
export const UNPACED = 1e9;

export type PaceEvent =
  | { type: 'sent'; id: string; wasPaced: boolean; inFlight?: number }
  | { type: 'unused'; id: string }
  | { type: 'answered'; id: string; status: number; headers: HeaderList }
  | { type: 'judged'; id: string; judgement?: Feedback | null }
  | { type: 'false-alarm' };

export interface SharedHold {
  leftMs: number;
  reason: string;
}

export interface PaceUpdate {
  target: string;
  /** How much of the log the process has read. Null when it does not know. */
  cursor: number | null;
  /** What this process would allow by itself. The strictest of those that are asking binds all. */
  claim: { ceiling: number; burst: number; slots: number; gapMs: number; isAdaptive: boolean };
  rate: number;
  move: 'cut' | 'raise' | null;
  /** For a process that joins later. */
  memory: string | null;
  asked: SharedHold | null;
  rest: SharedHold | null;
  endsRest: boolean;
  /** A request really went this long ago, which is where Crawl-delay counts from. */
  sentAgoMs: number | null;
  events: PaceEvent[];
  freed: string[];
  renewed: string[];
  /** An id for each permit wanted. With none, the process asks only when it could have one. Null: it does not ask. */
  wanted: string[] | null;
  /** Grant nothing unless the process has read the whole log: it counts requests against a budget or a quota. */
  mustBeCurrent: boolean;
}

export interface PaceReply {
  cursor: number;
  /** JSON of `{ atMs, events }`. */
  missed: string[];
  /** The process has missed part of the log, and has `memory` in its place. */
  isLost: boolean;
  memory?: string;
  /** Permits that were granted after `memory` was made. */
  sentSinceMemory?: number;
  /** It may ask again at once, now that it has caught up. */
  wasBehind: boolean;
  /** For each permit granted, whether it had to wait for the rate. */
  granted: boolean[];
  /** The slots that were taken before those. */
  inFlight?: number;
  /** Absent when only its own requests stand in the way. */
  waitMs?: number;
  isSlotBound: boolean;
  rate?: number;
  othersCeiling: number;
  asked?: SharedHold;
  rest?: SharedHold;
}

export const permitScript = new Script<
  { process: string; requests: PaceUpdate[] },
  { nowMs: number; answers: PaceReply[] }
>(`
local UNPACED, LOG_ENTRIES, LOG_MS, MEMORY_MS = ${UNPACED}, 1000, 600000, 31 * 86400000
local CLAIM_MS, STARVED_MS, TURN_MS = 3000, 250, 40
local me = input.process

local function readLog(key, pace, cursor)
  local count = cursor and pace.seq - cursor
  if count == 0 then return {} end
  if not count or count < 0 or count > redis.call('LLEN', key) then return nil end
  return redis.call('LRANGE', key, -count, -1)
end

-- A memory lacks the requests that its process is only now told of.
local function remember(pace, memory, missed)
  pace.memory, pace.sentSinceMemory = memory, select(2, table.concat(missed):gsub('"type":"sent"', ''))
end

local function shareRate(pace, op, isCurrent)
  if not op.claim.isAdaptive then return end
  if not pace.rate then
    if isCurrent then pace.rate = op.rate end
  elseif op.move == 'cut' then
    pace.rate, pace.cutSeq = math.min(pace.rate, op.rate), pace.seq + 1
  elseif op.move == 'raise' and (op.cursor or -1) >= pace.cutSeq then
    -- A process that has yet to hear of the last cut must not undo it.
    pace.rate = math.max(pace.rate, op.rate)
  end
end

local function shareHold(pace, name, hold)
  if pace[name] and pace[name].untilMs <= now then pace[name] = nil end
  if hold and not (pace[name] and pace[name].untilMs >= now + hold.leftMs) then
    pace[name] = { untilMs = now + hold.leftMs, reason = hold.reason }
  end
  if not pace[name] then return nil end
  -- A burst is the worst way to come back.
  pace.tokens, pace.filledAt = 1, math.max(pace.filledAt, pace[name].untilMs)
  return { leftMs = pace[name].untilMs - now, reason = pace[name].reason }
end

local function strictest(pace)
  local limits = { rate = UNPACED, burst = UNPACED, slots = UNPACED, gapMs = 0, othersCeiling = UNPACED }
  for process, claim in pairs(pace.claims) do
    limits.rate = math.min(limits.rate, claim.ceiling, claim.isAdaptive and pace.rate or UNPACED)
    limits.burst = math.min(limits.burst, claim.burst)
    limits.slots = math.min(limits.slots, claim.slots)
    limits.gapMs = math.max(limits.gapMs, claim.gapMs)
    if process ~= me then limits.othersCeiling = math.min(limits.othersCeiling, claim.ceiling) end
  end
  return limits
end

-- Without this, the quickest process would take every turn.
local function isAnothersTurn(pace)
  local since = math.min(pace.claims[me].waitingSince or now, now - STARVED_MS)
  for _, claim in pairs(pace.claims) do
    if (claim.waitingSince or now) < since and math.abs(claim.backAt - now) < TURN_MS then return true end
  end
end

-- Each waiting process is told of a turn of its own, so that they do not all come back for the same one.
local function nextFreeTurn(pace, readyAt, intervalMs)
  local taken = {}
  for process, claim in pairs(pace.claims) do
    if process ~= me and (claim.backAt or 0) > now then table.insert(taken, claim.backAt) end
  end
  table.sort(taken)
  for _, backAt in ipairs(taken) do
    if backAt < readyAt + intervalMs / 2 then readyAt = readyAt + intervalMs end
  end
  return readyAt
end

local function othersHoldSlots(key)
  for _, id in ipairs(redis.call('ZRANGE', key, 0, -1)) do
    if id:sub(1, #me) ~= me then return true end
  end
end

local function grant(pace, op, limits, slotsKey, answer)
  local claim = pace.claims[me]
  redis.call('ZREMRANGEBYSCORE', slotsKey, '-inf', now)
  local free = limits.slots - redis.call('ZCARD', slotsKey)
  answer.inFlight = limits.slots - free
  local mustYield = isAnothersTurn(pace)
  while true do
    local lackMs = limits.rate < UNPACED and math.max(0, 1 - pace.tokens) / limits.rate * 1000 or 0
    local readyAt = math.max(pace.filledAt + lackMs, pace.sentAt + limits.gapMs)
    local id = op.wanted[#answer.granted + 1]
    if readyAt > now + 0.01 then
      pace.dueAt = math.ceil(readyAt)
      answer.waitMs = math.ceil(nextFreeTurn(pace, readyAt, math.max(1000 / limits.rate, limits.gapMs)) - now)
    elseif free <= 0 then
      pace.dueAt, answer.isSlotBound = nil, true
      -- Nothing tells us when another process frees a slot, so we ask again, the more rarely the longer it takes.
      if othersHoldSlots(slotsKey) then answer.waitMs = math.min(500, 20 + (now - (claim.waitingSince or now)) / 8) end
    elseif not id then answer.waitMs = 0
    elseif mustYield then answer.waitMs = TURN_MS / 2
    else
      local wasPaced = pace.dueAt ~= nil and now - pace.dueAt < 100 + 1000 / limits.rate
      pace.tokens, free = math.max(0, pace.tokens - 1), free - 1
      pace.dueAt, pace.lastId, pace.previousSentAt, pace.sentAt = nil, id, pace.sentAt, now
      redis.call('ZADD', slotsKey, now + ${LEASE_MS}, id)
      table.insert(answer.granted, wasPaced)
      if op.mustBeCurrent then pace.sentSinceMemory = (pace.sentSinceMemory or 0) + 1 end
      table.insert(op.events, { type = 'sent', id = id, wasPaced = wasPaced, inFlight = limits.slots - free })
    end
    if answer.waitMs or answer.isSlotBound then break end
  end
  claim.waitingSince = #op.wanted > 0 and #answer.granted == 0 and answer.waitMs and (claim.waitingSince or now) or nil
  claim.backAt = math.floor(now + (answer.waitMs or 0))
  claim.untilMs = math.max(claim.untilMs, claim.backAt + CLAIM_MS)
end

local function serve(op)
  local paceKey, slotsKey, logKey = 'andante:pace:' .. op.target, 'andante:slots:' .. op.target, 'andante:log:' .. op.target
  local stored = redis.call('GET', paceKey)
  local pace = stored and cjson.decode(stored)
    or { seq = 0, cutSeq = 0, claims = {}, tokens = 1, filledAt = now, allowed = 0, burst = 1, sentAt = 0 }
  local missed = readLog(logKey, pace, op.cursor)
  local isCurrent = missed ~= nil and #missed == 0
  local answer = { missed = missed or {}, isLost = not missed, granted = {}, isSlotBound = false }
  if not missed then answer.memory, answer.sentSinceMemory = pace.memory, pace.sentSinceMemory
  elseif op.memory then remember(pace, op.memory, missed) end

  if now > pace.filledAt then
    pace.tokens, pace.filledAt = math.min(pace.burst, pace.tokens + (now - pace.filledAt) / 1000 * pace.allowed), now
  end
  for process, claim in pairs(pace.claims) do
    if claim.untilMs <= now then pace.claims[process] = nil end
  end
  -- With nobody at work the rate is out of date. The limit that was learned lives on in the memory.
  if not next(pace.claims) then pace.rate = nil end
  shareRate(pace, op, isCurrent)
  local before = pace.claims[me] or {}
  op.claim.waitingSince, op.claim.backAt = before.waitingSince, before.backAt
  op.claim.untilMs = math.floor(now + CLAIM_MS + 1000 / math.min(op.claim.ceiling, op.rate))
  pace.claims[me] = op.claim
  local limits = strictest(pace)
  -- Until a rate is agreed, the bucket must not fill at the ceiling.
  if op.claim.isAdaptive and not pace.rate then limits.rate = math.min(limits.rate, op.rate) end
  pace.allowed, pace.burst = limits.rate, limits.burst

  for _, event in ipairs(op.events) do
    if event.type == 'unused' then
      pace.tokens = pace.tokens + 1
      if pace.lastId == event.id then pace.sentAt = pace.previousSentAt end
    end
  end
  pace.tokens = math.min(pace.tokens, pace.burst)
  if op.sentAgoMs then pace.sentAt = math.max(pace.sentAt, now - op.sentAgoMs) end
  if op.endsRest and pace.rest then pace.rest, pace.filledAt = nil, now end
  answer.asked, answer.rest = shareHold(pace, 'asked', op.asked), shareHold(pace, 'rest', op.rest)
  for _, id in ipairs(op.renewed) do redis.call('ZADD', slotsKey, now + ${LEASE_MS}, id) end
  for _, id in ipairs(op.freed) do redis.call('ZREM', slotsKey, id) end

  answer.wasBehind = not missed or (op.claim.isAdaptive and not pace.rate) or (op.mustBeCurrent and not isCurrent)
  if op.wanted and not answer.wasBehind then grant(pace, op, limits, slotsKey, answer) end

  if #op.events > 0 or op.move == 'cut' then
    pace.seq = pace.seq + 1
    if redis.call('RPUSH', logKey, cjson.encode({ atMs = now, events = op.events })) > LOG_ENTRIES then
      redis.call('LPOP', logKey)
    end
    redis.call('PEXPIRE', logKey, LOG_MS)
  end
  if #answer.granted + #op.renewed > 0 then redis.call('PEXPIRE', slotsKey, ${LEASE_MS}) end
  redis.call('SET', paceKey, cjson.encode(pace), 'PX', MEMORY_MS)
  answer.cursor, answer.rate, answer.othersCeiling = pace.seq, pace.rate, limits.othersCeiling
  return answer
end

local answers = {}
for index, op in ipairs(input.requests) do answers[index] = serve(op) end
return { nowMs = now, answers = answers }
`);
