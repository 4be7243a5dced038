// Reading and editing a fleet's URLs for the user, a bounded number at each call.
import type { AdmissionResult } from '../../frontier/admission.ts';
import { REMOVED_BY_USER } from '../../frontier/frontier.ts';
import type { UrlState } from '../../protocol/url.ts';
import type { Caller, StoredRow } from './queue-scripts.ts';
import { ROWS_LUA } from './rows-lua.ts';
import { Script } from './script.ts';

export interface Listing {
  /** `robots` lists the robots.txt requests that wait for a retry. */
  state: UrlState | 'robots';
  target: string | null;
  /** The `last` of the call before, for a walk that changes what it lists. */
  after: string | null;
  offset: number;
  limit: number;
}

const DESCRIBE_LUA = `
local function describe(row)
  local referrer = load(row.referrerId)
  row.referrer = referrer and referrer.url or nil
  return row
end
`;

/** By target, and within each in the order in which they were found. */
export const listScript = new Script<
  Caller & Listing,
  { total: number; rows: StoredRow[]; last?: string; nowMs: number }
>(
  ROWS_LUA,
  DESCRIBE_LUA,
  `
local list = input.state == 'in-flight' and key('leases') or key('list', input.state)
local first, total = 0, redis.call('ZCARD', list)
if input.target then
  first = redis.call('ZLEXCOUNT', list, '-', '(' .. input.target .. ' ')
  total = redis.call('ZLEXCOUNT', list, '[' .. input.target .. ' ', '(' .. input.target .. '!')
end
local from = input.after and redis.call('ZLEXCOUNT', list, '-', '[' .. input.after) or first + input.offset
local to = math.min(from + input.limit, first + total) - 1
local reply = { total = total, rows = {}, nowMs = now }
for index, entry in ipairs(to >= from and redis.call('ZRANGE', list, from, to) or {}) do
  reply.rows[index], reply.last = describe(load(entry:match('%d+$'))), entry
end
return reply
`,
);

/** The URL's row, then its referrers' back to the seed. */
export const chainScript = new Script<Caller & { url: string }, { rows: StoredRow[]; nowMs: number }>(
  ROWS_LUA,
  `
local rows, row = {}, find(input.url, '')
while row and #rows <= 50 do
  table.insert(rows, row)
  row = load(row.referrerId)
end
return { rows = rows, nowMs = now }
`,
);

/** Of these URLs, how many a seed would add. */
export const countNewScript = new Script<Caller & { urls: string[] }, { count: number }>(
  ROWS_LUA,
  `
local count = 0
for _, url in ipairs(input.urls) do
  local row = find(url, '')
  if not row or row.state == 'skipped' then count = count + 1 end
end
return { count = count }
`,
);

export type Edit = { id: number } & (
  | { action: 'front' | 'remove' | 'retry' | 'revive' }
  | ({ action: 'rule'; target: string; from: string } & Partial<AdmissionResult>)
);

/** URLs that a worker holds are left alone. */
export const editScript = new Script<Caller & { edits: Edit[] }, { count: number }>(
  ROWS_LUA,
  `
local actions = {}
function actions.front(row)
  if not isPending(row) then return false end
  setState(row, row.state == 'retrying' and 'queued' or row.state, row.reason, FRONT)
end
function actions.remove(row)
  if not isPending(row) or row.robotsOrigin ~= '' then return false end
  setState(row, 'skipped', '${REMOVED_BY_USER}')
end
function actions.retry(row, position)
  if row.state ~= 'failed' and row.state ~= 'retrying' and row.state ~= 'skipped' then return false end
  requeue(row, position == 0 and 0 or FRONT)
end
function actions.revive(row) return actions.retry(row, 0) end
function actions.rule(row, edit)
  if row.state ~= edit.from then return false end
  if edit.state == 'waiting' and not askRobots(originOf(row.url), edit.target) then edit.state, edit.reason = 'queued', nil end
  update(row, function()
    row.target = edit.target
    if edit.state then row.state, row.reason = edit.state, edit.reason end
    if row.state ~= 'retrying' and row.position ~= FRONT then row.position = positionOf(row.depth) end
  end)
end

local count = 0
for _, edit in ipairs(input.edits) do
  local row = load(edit.id)
  if row and not row.owner and actions[edit.action](row, edit) ~= false then count = count + 1 end
end
return { count = count }
`,
);
