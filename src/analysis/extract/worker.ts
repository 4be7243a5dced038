import { answerCalls } from '../../threads.ts';
import { extractRows } from './extract-rows.ts';

answerCalls(extractRows);
