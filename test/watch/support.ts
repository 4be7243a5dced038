import { json } from 'node:stream/consumers';
import PostalMime from 'postal-mime';
import { SMTPServer } from 'smtp-server';
import { onTestFinished } from 'vitest';
import { startSite } from '../support/site.ts';

/** `status` is what it answers. `alerts` has the posts that it took, and `tries` all of them. */
export async function startWebhook() {
  const hook = { status: 200, alerts: [], tries: [] };
  const site = await startSite(async (_path, request) => {
    const body = await json(request);
    hook.tries.push(body);
    if (hook.status === 200) hook.alerts.push(body);
    return { status: hook.status };
  });
  return Object.assign(hook, site);
}

export const MAIL_PASSWORD = 'p@ss:w/rd-of-the-mailbox';

/** It wants STARTTLS and a password. */
export async function startMailServer() {
  const mails = [];
  const server = new SMTPServer({
    disableReverseLookup: true,
    closeTimeout: 1,
    onAuth: ({ username, password }, _session, done) =>
      password === MAIL_PASSWORD ? done(null, { user: username }) : done(new Error(`Not ${password}`)),
    async onData(stream, { envelope }, done) {
      const mail = await PostalMime.parse(Buffer.concat(await stream.toArray()));
      mails.push({ ...mail, recipients: envelope.rcptTo.map(({ address }) => address) });
      done();
    },
  }).on('error', () => {});
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => void server.close());
  return { mails, url: `smtp://me@shop.test:${MAIL_PASSWORD}@127.0.0.1:${server.server.address().port}` };
}
