import { answerCalls } from '../../system/threads.ts';
import { readTerms } from './page-terms.ts';

answerCalls(readTerms);
