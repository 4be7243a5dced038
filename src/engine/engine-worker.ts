import { constants, getPriority, setPriority } from 'node:os';
import { type EngineCall, Secrets } from '../settings/secrets.ts';
import { limitHeapGrowth } from '../system/process.ts';
import { answerCalls } from '../system/threads.ts';
import { Engine, sharedParts } from './engine.ts';

// On Linux this is for this thread and those that it starts, so that the window comes first on a busy machine.
if (process.platform === 'linux') setPriority(Math.max(getPriority(), constants.priority.PRIORITY_BELOW_NORMAL));

limitHeapGrowth();
const secrets = new Secrets();
// The secrets go to the host's keychain store. They are no event of the engine's, so no client can hear them.
const engine = new Engine(
  { secrets },
  sharedParts({ secrets }, (dir, values) => send({ type: 'secrets', dir, values })),
);
const send = answerCalls(async ({ cookieKey, ...request }: EngineCall) => {
  if (cookieKey !== undefined) secrets.cookieKey = cookieKey;
  return engine.handle(request);
});
engine.on('message', send);
