import { expect, test } from 'vitest';
import { harmReason } from '../../src/frontier/harmful-links.ts';
import { inspect } from '../../src/inspect/inspect.ts';
import { inspectJob } from '../../src/inspect/job.ts';
import { defaultSettings } from '../../src/protocol/settings.ts';
import { crawl, reasons } from '../support/crawl.ts';
import { page, redirect, startSite } from '../support/site.ts';

async function judge(anchor: string, reader = 'visitor') {
  const response = { url: 'http://a.test/', kind: 'page', status: 200, headers: [['content-type', 'text/html']] };
  const job = inspectJob(
    { ...response, body: Buffer.from(`<p>${anchor}`), partial: false },
    'a.test',
    defaultSettings(),
  );
  const { links, signs } = await inspect(job);
  const [url] = links.pages;
  return harmReason(new URL(url), signs.links.get(url), reader);
}

test.each([
  ['<a href="/leave">Log out</a>', 'sign out'],
  ['<a class=x href=/bye><i class="icon"></i> <span>Sign&nbsp;Out</span> »</a>', 'sign out'],
  ['<a href="/tschuess">Abmelden</a>', 'sign out'],
  ['<a href="/x">ログアウト</a>', 'sign out'],
  ['<a href="/x">Log out (ada)</a>', 'sign out'],
  ['<a href="/x" aria-label="Sign out"><svg></svg></a>', 'sign out'],
  ['<a href="/x"><img src="door.png" alt="Logout"></a>', 'sign out'],
  ['<a href="/x"><i class="fa fa-sign-out"></i></a>', 'sign out'],
  ['<a href="/users/sign_out">Goodbye</a>', 'sign out'],
  ['<a href="/doku.php?id=start&do=logout">x</a>', 'sign out'],
  ['<a href="/index.php?title=Special:UserLogout">x</a>', 'sign out'],
  ['<a href="/wiki/Special:UserLogout">x</a>', 'sign out'],
  ['<a href="/Account/LogOff.aspx">x</a>', 'sign out'],
  ['<a href="/?logout">x</a>', 'sign out'],
  ['<a href="/posts/7/delete">x</a>', 'delete'],
  ['<a href="/blog/7/delete">x</a>', 'delete'],
  ['<a href="/p?action=remove&id=7">x</a>', 'delete'],
  ['<a href="/n/7/x">Delete this note</a>', 'delete'],
  ['<a href="/blog/posts/7/x">Delete</a>', 'delete'],
  ['<a href="/blog/hello-world/delete">Delete this post</a>', 'delete'],
  ['<a href="/delete/report.pdf">Delete</a>', 'delete'],
  ['<a href="/files/report.pdf?delete=1">x</a>', 'delete'],
  ['<a href="/account/delete">x</a>', 'delete'],
  ['<a href="/articles/my-story/upvote">Upvote</a>', 'vote'],
  ['<a href="/help/unsubscribe/8f3a9c2b7d">x</a>', 'unsubscribe'],
  ['<a href="/session/destroy">x</a>', 'sign out'],
  ['<a href="/logout.html">x</a>', 'sign out'],
  ['<a href="/exit">Logout bob</a>', 'sign out'],
  ['<a href="/basket?add=5">x</a>', 'cart'],
  ['<a href="/u/k3j2">Unsubscribe</a>', 'unsubscribe'],
  ['<a href="/newsletter/unsubscribe">x</a>', 'unsubscribe'],
  ['<a href="/vote?id=7&how=up">▲</a>', 'vote'],
  ['<a href="/q/7/u">Upvote</a>', 'vote'],
  ['<a href="/shop/?add-to-cart=7">x</a>', 'cart'],
  ['<a href="/cart/add/7">x</a>', 'cart'],
  ['<a href="/index.php?route=checkout/cart/add&id=7">x</a>', 'cart'],
  ['<a href="/b/7">Add to basket</a>', 'cart'],
  ['<a href="/notes/7" data-method="delete">Bin</a>', 'act on the site'],
  ['<a href="/c.php?c=7&action=flip&_wpnonce=0123456789">x</a>', 'act on the site'],
])('%s is not followed: it would %s', async (anchor, harm) => {
  expect(await judge(anchor)).toContain(harm);
});

test.each([
  '<a href="/blog/how-to-delete-a-branch">How to delete a branch</a>',
  '<a href="/wiki/Vote">Vote</a>',
  '<a href="/index.php/Vote">Vote</a>',
  '<a href="/index.php?title=Vote">Vote</a>',
  '<a href="/docs/auth/logout">Logout</a>',
  '<a href="/api/Array/remove.html">remove</a>',
  '<a href="/search?q=delete">Results</a>',
  '<a href="/p/mug">Mug</a><a href="/p/mug">Buy now</a>',
  '<a href="/p/mug#reviews">Rate this product</a>',
  '<a href="/elections/2024/vote">How to cast your ballot</a>',
  '<a href="/flights/del/2025">Delhi</a>',
  '<a href="/products/trash?variant=4">Bin</a>',
  '<a href="/topics/vote/page/2">Older</a>',
  '<a href="/api/element/remove/">remove()</a>',
  '<a href="/docs/delete?lang=en">Deleting things</a>',
  '<a href="/3/library/remove.html">remove</a>',
  '<a href="/cities/delhi">Delhi</a>',
  '<a href="/cart">Your cart</a>',
  '<a href="/2024/11/05/vote">Polling day</a>',
  '<a href="/votes/2024">Votes in 2024</a>',
  '<a href="/v?action=watch&id=7">A film</a>',
  '<a href="/img/logout.png">The button</a>',
  '<a href="/download?id=7&nonce=0123456789">Report</a>',
])('%s is followed', async (anchor) => {
  expect(await judge(anchor)).toBeNull();
});

test.each(['<a href="/library/logout">Log out</a>', '<a href="/w?title=A&action=edit">Edit</a>'])(
  '%s is followed only without a session',
  async (anchor) => {
    expect([await judge(anchor), await judge(anchor, 'member')]).toEqual([
      null,
      expect.stringMatching(/^Not followed/),
    ]);
  },
);

test('a members’ area is saved whole, though an icon links to the way out before its text does', async () => {
  let isSignedIn = true;
  const menu = '<a href="/leave"><i class="door"></i></a>';
  const site = await startSite((path) => {
    if (path === '/leave') isSignedIn = false;
    if (!isSignedIn) return redirect(`/login?next=${path}`);
    if (path === '/') return `${page('Home', '/m/1', '/m/2', '/m/3') + menu}<a href="/leave">Log out</a>`;
    if (path === '/m/1') return `${page(path)}<img src="/session/logout">`;
    return path.startsWith('/m/') ? page(path) + menu : undefined;
  });
  const crawled = await crawl({ seeds: [site.origin] });
  expect(isSignedIn).toBe(true);
  expect(crawled.summary.saved).toBe(4);
  const skipped = await reasons(crawled, 'skipped');
  expect([skipped['/leave'], skipped['/session/logout']]).toEqual(Array(2).fill(expect.stringContaining('sign out')));
  await crawled.engine.request('resume', { config: { exclude: ['nothing'] } });
  await crawled.ended();
  expect(isSignedIn).toBe(true);
  await crawled.engine.request('resume', { config: { seeds: [`${site.origin}/leave`] } });
  await crawled.ended();
  expect(isSignedIn).toBe(false);
});
