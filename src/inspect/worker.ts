import { answerCalls } from '../threads.ts';
import { inspect } from './inspect.ts';

answerCalls(inspect);
