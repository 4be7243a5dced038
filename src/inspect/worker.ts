import { answerCalls } from '../system/threads.ts';
import { inspect } from './inspect.ts';

answerCalls(inspect);
