import { constants, getPriority, setPriority } from 'node:os';
import type { RawRequest } from '../protocol/requests.ts';
import { answerCalls } from '../threads.ts';
import { Engine } from './engine.ts';
import { keepHeapTight } from './heap.ts';

// On Linux this is for this thread and those that it starts, so that the window comes first on a busy machine.
if (process.platform === 'linux') setPriority(Math.max(getPriority(), constants.priority.PRIORITY_BELOW_NORMAL));

keepHeapTight();
const engine = new Engine();
engine.subscribe(answerCalls((request: RawRequest) => engine.handle(request)));
