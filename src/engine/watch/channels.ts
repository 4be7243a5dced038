// The webhook and mail: checking their addresses, keeping their secrets out of the collection, and sending.
import { join } from 'node:path';
import { WATCH_NAME } from '../../collection/watch-store.ts';
import { codeOf, messageOf, UsageError } from '../../protocol/errors.ts';
import type { Channel, WatchSettings } from '../../protocol/watch.ts';
import type { Secrets, SecretValues } from '../../settings/secrets.ts';
import { splitAtPassword } from '../../settings/server-urls.ts';
import { VERSION } from '../../system/process.ts';
import { type Alert, chatText, mailText } from './alert.ts';

const TIMEOUT_MS = 30_000;
const REFERENCE = /\$\{([A-Za-z_]\w*)\}/g;
/** Any other path may be all that protects the hook. */
const PLAIN_PATH = /^(\/(andante|alerts?|api|hooks?|notify|slack|v\d|webhooks?))*\/?$/;
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;
const ADDRESS = /^[^\s@<>,;"]+@[^\s@<>,;"]+$/;

export type Sent = Exclude<Channel, 'desktop'>;

/** A watch's secrets are kept apart from its crawl's, as if they were those of another collection. */
export const secretsFolder = (dir: string): string => join(dir, WATCH_NAME);

export function channelsOf({ desktop, webhook, emailTo }: WatchSettings): Channel[] {
  const wanted = { desktop, webhook, email: emailTo };
  return (Object.keys(wanted) as Channel[]).filter((channel) => wanted[channel]);
}

const hasReference = (text: string): boolean => text.search(REFERENCE) >= 0;
const recipientsOf = ({ emailTo }: WatchSettings): string[] => emailTo.split(/[\s,;]+/).filter(Boolean);
const secretName = (kind: string, { hostname }: URL): string =>
  `ANDANTE_${kind}_${hostname
    .toUpperCase()
    .match(/[A-Z\d]+/g)
    ?.join('_')}`;

function parseWebhook(text: string): URL {
  const url = URL.parse(text);
  if (url && /^https?:$/.test(url.protocol)) return url;
  throw new UsageError("The webhook's address must begin with https:// or http://.");
}

function parseSmtp(text: string): { url: URL; user: string; password: string } {
  const parts = splitAtPassword(text);
  const [, scheme = '', user = ''] = /^([a-z]+:\/\/)?(.*):$/is.exec(parts?.before ?? '') ?? [];
  const url = URL.parse(parts ? scheme + parts.after.slice(1) : text);
  if (url?.hostname && /^smtps?:$/.test(url.protocol))
    return { url, user: user.replaceAll('%40', '@'), password: parts?.password ?? '' };
  throw new UsageError('The mail server must be given as smtp://USER:PASSWORD@HOST:587, or smtps://… for port 465.');
}

/** Checks the addresses, and puts a name in the place of each secret. */
export function splitChannelSecrets(given: WatchSettings): { settings: WatchSettings; values: SecretValues } {
  const [settings, values]: [WatchSettings, SecretValues] = [{ ...given }, {}];
  const named = (name: string, value: string): string => {
    values[name] = value;
    return `\${${name}}`;
  };
  if (given.webhook && !hasReference(given.webhook)) {
    const url = parseWebhook(given.webhook);
    const isPlain = !url.username && !url.password && !url.search && PLAIN_PATH.test(url.pathname);
    if (!isPlain) settings.webhook = named(secretName('WEBHOOK', url), url.href);
  }
  if (given.smtp && !given.smtp.startsWith('${')) {
    const { url, user, password } = parseSmtp(given.smtp);
    const hidden = hasReference(password) ? password : password && named(secretName('SMTP', url), password);
    settings.smtp = `${url.protocol}//${hidden && `${user}:${hidden}@`}${url.host}`;
  }
  const wrong = [...recipientsOf(given), given.emailFrom].find((address) => address && !ADDRESS.test(address));
  if (wrong) throw new UsageError(`"${wrong}" is not an e-mail address.`);
  if (!given.smtp !== !given.emailTo) throw new UsageError('Mail needs both an address to send to and a mail server.');
  return { settings, values };
}

export function missingSecrets(
  { webhook, smtp }: WatchSettings,
  secrets: Secrets,
): { name: string; purpose: string }[] {
  const uses = { "the webhook's address": webhook, "the mail server's password": smtp };
  return Object.entries(uses).flatMap(([purpose, text]) =>
    [...text.matchAll(REFERENCE)]
      .filter(([reference]) => secrets.fill(reference) === reference)
      .map(([, name = '']) => ({ name, purpose })),
  );
}

export class RefusedAlert extends Error {
  constructor(
    status: number,
    readonly retryAfterMs: number,
  ) {
    super(`The webhook answered ${status}${status < 400 ? ', and a redirect is not followed' : ''}`);
  }
}

async function postAlert(
  alert: Alert,
  address: string,
  format: WatchSettings['webhookFormat'],
  signal: AbortSignal,
): Promise<void> {
  const url = parseWebhook(address);
  const credentials =
    url.username && Buffer.from(decodeURIComponent(`${url.username}:${url.password}`)).toString('base64');
  [url.username, url.password] = ['', ''];
  const chat = { text: chatText(alert), mrkdwn: false, unfurl_links: false };
  const response = await fetch(url, {
    method: 'POST',
    headers: {
      'Content-Type': 'application/json',
      'User-Agent': `Andante/${VERSION}`,
      'Idempotency-Key': alert.id,
      ...(credentials && { Authorization: `Basic ${credentials}` }),
    },
    body: JSON.stringify(format === 'slack' ? chat : { ...alert, ...chat }),
    redirect: 'manual',
    signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]),
  }).catch((error: Error) => {
    // The message could repeat the address.
    throw new Error(`The webhook could not be reached (${codeOf(error.cause) ?? error.name})`);
  });
  await response.body?.cancel();
  if (!response.ok) throw new RefusedAlert(response.status, (Number(response.headers.get('retry-after')) || 0) * 1000);
}

async function mailAlert(alert: Alert, server: string, settings: WatchSettings): Promise<void> {
  const { url, user, password } = parseSmtp(server);
  const [isLocal, to] = [LOOPBACK.test(url.hostname), recipientsOf(settings)];
  const { createTransport } = await import('nodemailer');
  const transport = createTransport({
    host: url.hostname.replace(/^\[|\]$/g, ''),
    port: Number(url.port) || undefined,
    secure: url.protocol === 'smtps:' || url.port === '465',
    auth: password ? { user, pass: password } : undefined,
    // A password crosses no network in clear. This machine's own mail server mostly has a certificate of its own making.
    requireTLS: password !== '' && !isLocal,
    tls: { rejectUnauthorized: !isLocal },
    ...{ connectionTimeout: TIMEOUT_MS, greetingTimeout: TIMEOUT_MS, socketTimeout: TIMEOUT_MS },
  });
  const message = {
    from: { name: 'Andante', address: settings.emailFrom || (ADDRESS.test(user) ? user : (to[0] as string)) },
    to,
    subject: alert.title,
    text: mailText(alert),
    messageId: `<${alert.id}@andante.invalid>`,
    headers: { 'Auto-Submitted': 'auto-generated' },
  };
  await transport.sendMail(message).catch((error: unknown) => {
    const cause = messageOf(error).split('\n', 1)[0]?.slice(0, 200) ?? '';
    throw new Error(`The mail was not taken (${password ? cause.replaceAll(password, '…') : cause})`);
  });
}

/** Rejects with a message that holds no secret. */
export async function sendAlert(
  channel: Sent,
  alert: Alert,
  settings: WatchSettings,
  secrets: Secrets,
  signal = new AbortController().signal,
): Promise<void> {
  const address = channel === 'webhook' ? settings.webhook : settings.smtp;
  const missing = missingSecrets(settings, secrets).find(({ name }) => address.includes(`{${name}}`));
  if (missing) throw new Error(`${missing.name} is not set. It is ${missing.purpose}`);
  if (channel === 'email') return mailAlert(alert, secrets.reveal(address), settings);
  return postAlert(alert, secrets.fill(address), settings.webhookFormat, signal);
}
