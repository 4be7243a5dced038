// A watch: the schedule on which a collection is crawled again, what is compared, and where alerts go.
import * as z from 'zod';
import { array, boolean, number, object, strictObject, string } from 'zod';
import { recipeSchema } from './analysis.ts';
import { changeSchema, comparisonSchema, contentFilterSchema, seriesPointSchema } from './changes.ts';

/** With a recipe its rows are compared, and otherwise the content. */
export const subjectSchema = contentFilterSchema.extend({ recipe: recipeSchema.nullable() });
export type Subject = z.infer<typeof subjectSchema>;
export const WHOLE_CONTENT: Subject = { recipe: null, select: [], ignore: [] };

const text = string().trim().max(2000);

/** As the user typed it. The engine checks it, and words each mistake. An empty text is a setting that is not made. */
export const watchSettingsSchema = strictObject({
  /** Such as `6h`. Just one of this and `cron` is set. */
  every: text,
  cron: text,
  timeZone: text,
  /** Such as `22:00-06:00`. */
  hours: text,
  subject: subjectSchema,
  /** Such as `price < 10`. A row is reported if any of them holds. */
  when: array(text).max(100),
  desktop: boolean(),
  /** A secret in this and in `smtp` is stored as `${NAME}`. */
  webhook: text,
  webhookFormat: z.enum(['json', 'slack']),
  smtp: text,
  emailTo: text,
  emailFrom: text,
  /** Where `andante serve` is reached, for the links in alerts. */
  monitorUrl: text,
});
export type WatchSettings = z.infer<typeof watchSettingsSchema>;

export const BLANK_WATCH: WatchSettings = {
  ...{ every: '', cron: '', timeZone: '', hours: '', subject: WHOLE_CONTENT, when: [], desktop: false },
  ...{ webhook: '', webhookFormat: 'json', smtp: '', emailTo: '', emailFrom: '', monitorUrl: '' },
};

export function describeSchedule({ every, cron, hours, timeZone }: WatchSettings): string {
  return `${every ? `Every ${every}` : `By cron, ${cron}`}${hours && `, in the hours ${hours}`}${cron || hours ? ` (${timeZone})` : ''}`;
}

export const CHANNELS = ['desktop', 'webhook', 'email'] as const;
export type Channel = (typeof CHANNELS)[number];

const deliverySchema = object({
  alertId: string(),
  channel: z.enum(CHANNELS),
  state: z.enum(['waiting', 'sent', 'abandoned']),
  attempts: number(),
  error: string().nullable(),
});
export type Delivery = z.infer<typeof deliverySchema>;

/** What came of one scheduled run. */
const checkSchema = object({
  atMs: number(),
  /** Null if it could not begin. */
  run: number().nullable(),
  comparedWith: number().nullable(),
  outcome: z.enum(['first', 'unchanged', 'changed', 'trouble', 'stopped']),
  text: string(),
  deliveries: array(deliverySchema),
});
export type Check = z.infer<typeof checkSchema>;

const watchViewSchema = object({
  settings: watchSettingsSchema,
  isOn: boolean(),
  /** Some process is keeping the schedule. */
  isKept: boolean(),
  /** With the hours taken into account. In the past for a run that is due. */
  nextRunAtMs: number().nullable(),
  /** The scheduled run that has begun and has not been compared yet. */
  pendingRun: number().nullable(),
  /** When the hours next allow crawling, if they do not now. */
  closedUntilMs: number().nullable(),
  /** The run that the next is compared with. */
  baselineRun: number().nullable(),
  missingSecrets: array(object({ name: string(), purpose: string() })),
  /** The newest first. */
  history: array(checkSchema),
});
export type WatchView = z.infer<typeof watchViewSchema>;

export const noticeSchema = object({ title: string(), body: string() });
export type Notice = z.infer<typeof noticeSchema>;

const nothing = strictObject({});

/** They work on the watch's own file, so they need no turn among the commands and no writer's lock. */
export const watchSchemas = {
  /** Null for a collection that has never had one. */
  watch: { input: nothing, output: watchViewSchema.nullable() },
  /** Also switches it on. */
  setWatch: { input: strictObject({ settings: watchSettingsSchema }), output: z.void() },
  /** `accept` has the next run compared with the last, whatever trouble that had. */
  steerWatch: { input: strictObject({ action: z.enum(['off', 'run-now', 'accept']) }), output: z.void() },
  /** Sends at once, to the webhook and by mail. */
  testAlert: {
    input: strictObject({ settings: watchSettingsSchema }),
    output: array(object({ channel: z.enum(CHANNELS), error: string().nullable() })),
  },
  /** The desktop notices that nobody has shown yet. They then count as sent. */
  takeNotices: { input: nothing, output: array(noticeSchema) },
};

export const changeQuerySchemas = {
  realChanges: {
    input: strictObject({
      runs: z.tuple([number().int(), number().int()]),
      subject: subjectSchema,
      offset: number().int().min(0),
      limit: number().int().min(1).max(1000),
    }),
    output: comparisonSchema.omit({ changes: true }).extend({ total: number(), rows: array(changeSchema) }),
  },
  /** One numeric field of a row, or of a page's data, in each of the last runs. */
  series: {
    input: strictObject({ subject: subjectSchema, url: string(), key: string().optional(), field: string() }),
    output: array(seriesPointSchema),
  },
};
