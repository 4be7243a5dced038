import type { RawRequest } from '../protocol/requests.ts';
import { answerCalls } from '../threads.ts';
import { Engine } from './engine.ts';

const engine = new Engine();
engine.subscribe(answerCalls((request: RawRequest) => engine.handle(request)));
