import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { gunzipSync, gzipSync } from 'node:zlib';
import { readDecoded } from '../../src/collection/read-capture.ts';
import { capturesIn } from './crawl.ts';
import { page, type Reply, redirect, startSite, typed } from './site.ts';

export const USER = 'margarethe';
export const PASSWORD = 'pä ss&w0rd/"+%';

export const loginAt = (loginUrl: string, loginPassword = PASSWORD) => ({
  targets: { '127.0.0.1': { loginUrl, loginUser: USER, loginPassword } },
});

/** Those of the secrets that some file of the collection holds, in any usual spelling, with its bodies decoded. */
export async function leaksIn(dir: string, secrets: string[]) {
  const files = readdirSync(dir, { recursive: true, encoding: 'utf8' }).map((name) => join(dir, name));
  const contents = files
    .filter((path) => statSync(path).isFile())
    .map((path) => (path.includes('.warc.gz') ? gunzipSync(readFileSync(path)) : readFileSync(path)));
  for (const capture of capturesIn(dir)) contents.push((await readDecoded(dir, capture, 1e7)).bytes);
  const all = Buffer.concat(contents);
  const spellings = (secret: string) => [
    secret,
    encodeURIComponent(secret),
    new URLSearchParams({ s: secret }).toString().slice(2),
    JSON.stringify(secret).slice(1, -1),
  ];
  return secrets.filter((secret) => spellings(secret).some((spelling) => all.includes(spelling)));
}

/** The numbers of the articles whose members' text is in their newest capture. */
export async function articlesIn(dir: string) {
  const newest = new Map(capturesIn(dir).map((capture) => [capture.url, capture]));
  const bodies = await Promise.all([...newest.values()].map((capture) => readDecoded(dir, capture, 1e7)));
  const found = bodies.flatMap(({ bytes }) => /Members' text (\d+)/.exec(bytes.toString())?.[1] ?? []);
  return [...new Set(found.map(Number))].sort((a, b) => a - b);
}

const cookieOf = ({ headers }: IncomingMessage) => /\bclub=(\w+)/.exec(headers.cookie ?? '')?.[1] ?? '';

export interface ClubOptions {
  /** What a visitor gets in place of an article. */
  closed?: 'redirect' | 'teaser' | 'missing' | 'unauthorised';
  /** How a member's pages offer to sign out. */
  signOut?: 'link' | 'button' | 'none';
  /** Each session ends after so many articles. */
  lasts?: number;
  /** The login page, given its token's hidden field. */
  form?(token: string): string;
  /** The answer to a wrong password. By default, the form again. */
  refusal?: Reply | string;
  /** Articles that no member may read. */
  barred?: number[];
}

const FORMS = (token: string) => `<title>Клуб</title>
  <form action=/find><input name=q><button>Найти</button></form>
  <form method=post action=/new><input name=n><input name=e type=email><input name=a type=password><input name=b type=password></form>
  <form method=post action=/dver>${token}<input name=trap style="display:none"><input name=imya>
    <input name=parol type=password><input type=checkbox name=pomni><button name=go value=1>Дальше</button></form>`;

export const ARTICLES = Array.from({ length: 12 }, (_, index) => index);

/** A home page and twelve articles for members. The form at /dver has a token, and no word that a rule could know. */
export async function startClub({ closed = 'redirect', signOut = 'link', form = FORMS, ...options }: ClubOptions = {}) {
  const club = {
    password: PASSWORD,
    tries: [] as (string | null)[],
    secrets: [PASSWORD],
    onArticle: (_: number) => {},
  };
  const [left, tokens] = [new Map<string, number>(), new Map<string, string>()];
  const secret = () => club.secrets[club.secrets.push(randomBytes(16).toString('hex')) - 1];
  const setting = (id: string) => ({ 'Set-Cookie': `club=${id}; Path=/; HttpOnly` });
  const showForm = (): Reply => {
    const [id, token] = [secret(), secret()];
    tokens.set(id, token);
    return { headers: setting(id), body: form(`<input type=hidden name=csrf value=${token}>`) };
  };
  const menus = {
    link: '<a href=/out>Выйти</a>',
    button: '<form method=post action=/out><button>Выйти</button></form>',
    none: '',
  };
  const site = await startSite(async (path, request) => {
    const id = cookieOf(request);
    const isMember = (left.get(id) ?? 0) > 0;
    if (path === '/dver' && request.method === 'GET') return showForm();
    if (path === '/dver') {
      const fields = new URLSearchParams(await text(request));
      if (fields.get('csrf') !== tokens.get(id) || fields.get('trap') || fields.has('pomni')) return { status: 400 };
      if (!fields.has('parol'))
        return `<form method=post><input type=hidden name=csrf value=${tokens.get(id)}><input type=hidden name=imya value=${fields.get('imya')}><input type=password name=parol></form>`;
      club.tries.push(fields.get('parol'));
      if (fields.get('imya') !== USER || fields.get('parol') !== club.password) return options.refusal ?? showForm();
      const fresh = secret();
      left.set(fresh, options.lasts ?? Infinity);
      return { status: 303, headers: { ...setting(fresh), Location: '/' } };
    }
    const menu = isMember ? `${menus[signOut]}<script>window.me = { id: "${id}" }</script>` : '<a href=/dver>Вход</a>';
    if (path === '/') return page('Club', ...ARTICLES.map((number) => `/a/${number}`)) + menu;
    if (path.startsWith('/badge.png')) return isMember && path.endsWith(id) ? typed('image/png') : { status: 403 };
    const number = Number(/^\/a\/(\d+)$/.exec(path)?.[1] ?? Number.NaN);
    if (Number.isNaN(number)) return undefined;
    if (isMember && !options.barred?.includes(number)) {
      left.set(id, (left.get(id) ?? 0) - 1);
      club.onArticle(number);
      const body = `${page(`Article ${number}`)}<p>Members' text ${number}</p>${menu}${number === 0 ? `<img src="/badge.png?key=${id}">` : ''}`;
      return { headers: { 'Content-Encoding': 'gzip' }, body: gzipSync(body) };
    }
    const answers = {
      redirect: redirect('/dver'),
      teaser: page(`Article ${number}`) + menu,
      missing: undefined,
      unauthorised: { status: 401 },
    };
    return answers[closed];
  });
  return Object.assign(club, site, { loginUrl: `${site.origin}/dver`, lapse: () => left.clear() });
}

const APP = `const root = document.getElementById('root');
const token = () => JSON.parse(localStorage.getItem('club') ?? '{}').t;
const call = (path, init) => fetch(API + path, { ...init, headers: { Authorization: 'Bearer ' + token(), 'X-Tab': sessionStorage.tab ?? '' } });
async function show() {
  if (location.pathname === '/enter') {
    const box = root.attachShadow({ mode: 'open' });
    box.innerHTML = '<input placeholder=Name><input type=password><div role=button>Go on</div><p role=alert></p>';
    const [name, word] = box.querySelectorAll('input');
    const typed = {};
    name.oninput = () => { typed.n = name.value; };
    word.oninput = () => { typed.w = word.value; };
    box.querySelector('div').onclick = async () => {
      const answer = await fetch(API + '/api/enter', { method: 'POST', body: JSON.stringify(typed) });
      if (!answer.ok) return;
      localStorage.setItem('club', await answer.text());
      sessionStorage.tab = 'one';
      location.href = '/';
    };
    if (window.PERSON) { Object.assign(typed, PERSON); box.querySelector('div').click(); }
    return;
  }
  const answer = await call('/api/page' + location.pathname);
  root.innerHTML = answer.ok ? (await answer.json()).html + '<i data-t="' + token() + '"></i>' : 'Please sign in';
}
show();`;

/** An app whose form is made and sent by a script, and whose session is a token in localStorage. */
export async function startClubApp({ lasts = Infinity, api = '', fillsItself = false } = {}) {
  const club = { tries: [] as string[], secrets: [PASSWORD], served: new Set<string>() };
  const left = new Map<string, number>();
  const json = (value: unknown) => typed('application/json', JSON.stringify(value));
  const person = fillsItself ? `window.PERSON = ${JSON.stringify({ n: USER, w: PASSWORD })};` : '';
  const site = await startSite(async (path, request) => {
    if (path === '/app.js') return typed('text/javascript', `const API = '${api}';${APP}`);
    if (path === '/api/enter') {
      const { n: name, w: word } = JSON.parse(await text(request));
      club.tries.push(word);
      if (name !== USER || word !== PASSWORD) return { status: 401 };
      const token = `/Q7X+${randomBytes(18).toString('base64')}`;
      club.secrets.push(token);
      left.set(token, lasts);
      return json({ t: token });
    }
    if (!path.startsWith('/api/page/')) {
      const own = path === '/enter' ? `<script>${person}</script>` : '';
      return path === '/robots.txt'
        ? undefined
        : `<!doctype html><link rel=icon href=data:,><div id=root></div>${own}<script src=/app.js></script>`;
    }
    const token = request.headers.authorization?.slice('Bearer '.length) ?? '';
    if (!left.get(token) || request.headers['x-tab'] !== 'one') return { status: 401 };
    const name = path.slice('/api/page'.length);
    if (name !== '/') left.set(token, (left.get(token) ?? 0) - 1);
    club.served.add(name);
    return json({
      html: name === '/' ? page('Club', '/a/0', '/a/1', '/a/2') : `${page(name)}Members' text ${name.slice(3)}`,
    });
  });
  return Object.assign(club, site, { loginUrl: `${site.origin}/enter` });
}
