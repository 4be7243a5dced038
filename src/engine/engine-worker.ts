import { constants, getPriority, setPriority } from 'node:os';
import type { RawRequest } from '../protocol/requests.ts';
import { limitHeapGrowth } from '../system/process.ts';
import { answerCalls } from '../system/threads.ts';
import { Engine } from './engine.ts';

// On Linux this is for this thread and those that it starts, so that the window comes first on a busy machine.
if (process.platform === 'linux') setPriority(Math.max(getPriority(), constants.priority.PRIORITY_BELOW_NORMAL));

limitHeapGrowth();
// The secrets go to the host's keychain store. They are no event of the engine's, so no client can hear them.
const engine = new Engine({}, (dir, values) => send({ type: 'secrets', dir, values }));
const send = answerCalls((request: RawRequest) => engine.handle(request));
engine.on('message', send);
