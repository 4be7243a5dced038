import { execFileSync } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type ServerOptions } from 'node:https';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import type { Config } from '../../src/protocol/settings.ts';
import { crawl } from '../support/crawl.ts';
import { hasProxies, loopbackCertificate, startMicrosocks, startTinyproxy } from '../support/proxies.ts';
import { listen, page, type Reply, redirect, startSite, toLoopback, tree, typed } from '../support/site.ts';

const dir = mkdtempSync(join(tmpdir(), 'andante-test-'));
afterAll(() => rmSync(dir, { recursive: true }));
const openssl = (line: string) => execFileSync('openssl', line.split(' '), { cwd: dir, stdio: 'pipe' });
let serial = 0;

interface Issued {
  name: string;
  key: string;
  file: string;
  pem: string;
}

/** An authority, unless it is called localhost. `like` lends its key. */
function issue(
  name: string,
  by?: Issued,
  more: { at?: string; days?: number; like?: Issued; extension?: string } = {},
) {
  const { at, days = 2, like, extension = '' } = more;
  const [key, file] = [like?.key ?? `${++serial}.key`, `${++serial}.pem`];
  const extensions = [
    extension.startsWith('basic') ? '' : `basicConstraints=critical,CA:${name !== 'localhost'}`,
    extension,
    'subjectAltName=DNS:localhost,IP:127.0.0.1',
  ];
  writeFileSync(join(dir, 'ext'), [...extensions, at ? `authorityInfoAccess=caIssuers;URI:${at}` : ''].join('\n'));
  if (!like) openssl(`ecparam -name prime256v1 -genkey -noout -out ${key}`);
  openssl(`req -new -key ${key} -subj /CN=${name} -out request`);
  const signer = by ? `-CA ${by.file} -CAkey ${by.key}` : `-key ${key}`;
  openssl(`x509 -req -in request ${signer} -set_serial ${serial} -days ${days} -extfile ext -out ${file}`);
  return { name, key, file, pem: readFileSync(join(dir, file), 'utf8') };
}

const der = ({ pem }: Issued): Reply => typed('application/pkix-cert', new X509Certificate(pem).raw);

async function secureSite(options: ServerOptions) {
  const server = createServer(options, ({ url = '' }, response) => {
    site.requests++;
    response.setHeader('Connection', 'close').end(tree(3)(url));
  });
  const site = { requests: 0, seed: `https://127.0.0.1:${(await listen(server)).port}/0` };
  return site;
}

/** A root, its intermediate, and a plain site on which issuers can be published. */
async function authority() {
  const files: Record<string, Reply> = {};
  const store = await startSite(files);
  const root = issue('Root');
  const middle = issue('Middle', root);
  const visit = async (chain: [Issued, ...Issued[]], config: Config = {}) => {
    const cert = chain.map(({ pem }) => pem).join('');
    const site = await secureSite({ key: readFileSync(join(dir, chain[0].key)), cert });
    const settings = { seeds: [site.seed], caFile: join(dir, root.file), ...config };
    const { summary } = await crawl(settings, { lookup: toLoopback });
    return { saved: summary.saved, reason: summary.unfetchedSeeds[0]?.reason, requests: site.requests };
  };
  return { files, store, root, middle, visit, at: `${store.origin}/issuer` };
}

describe.runIf(hasProxies)('trust', () => {
  test('the system, NODE_EXTRA_CA_CERTS and caFile all count at once', async () => {
    const all = Array.from({ length: 5 }, loopbackCertificate);
    const [bundle, folder, extra, own] = all.map(({ caFile }) => caFile) as [string, string, string, string];
    vi.stubEnv('SSL_CERT_FILE', bundle).stubEnv('SSL_CERT_DIR', dirname(folder)).stubEnv('NODE_EXTRA_CA_CERTS', extra);
    onTestFinished(() => void vi.unstubAllEnvs());
    const sites = await Promise.all(all.map(({ pem }) => secureSite(pem)));
    await crawl({ seeds: sites.map(({ seed }) => seed), caFile: own });
    expect(sites.map(({ requests }) => requests > 0)).toEqual([true, true, true, true, false]);
  });

  test('missing issuers are fetched once each, as DER, PEM or PKCS #7', async () => {
    const { files, store, middle, visit } = await authority();
    const lower = issue('Lower', middle, { at: `${store.origin}/moved` });
    const extension = 'basicConstraints=critical,CA:true,pathlen:0\nextendedKeyUsage=serverAuth';
    const lowest = issue('Lowest', lower, { at: `${store.origin}/pem`, extension });
    files['/der'] = der(lowest);
    files['/pem'] = typed('text/plain', lower.pem);
    files['/moved'] = redirect('/p7c');
    files['/p7c'] = typed('application/pkcs7-mime', openssl(`crl2pkcs7 -nocrl -certfile ${middle.file} -outform DER`));
    expect(await visit([issue('localhost', lowest, { at: `${store.origin}/der` })])).toMatchObject({ saved: 3 });
    expect(store.paths()).toEqual(['/der', '/pem', '/moved', '/p7c']);
  });

  test('what is fetched is never trusted for itself', async () => {
    const { files, root, middle, visit, at } = await authority();
    const stranger = issue('Root');
    const last = issue('Last', root, { extension: 'basicConstraints=critical,CA:true,pathlen:0' });
    const issuers = [
      stranger,
      issue('Middle', stranger, { at }),
      issue('NoAuthority', root, { extension: 'basicConstraints=CA:false' }),
      issue('ForMail', root, { extension: 'extendedKeyUsage=emailProtection' }),
      issue('ForOthers', root, { extension: 'nameConstraints=critical,permitted;DNS:other.test' }),
      issue('TooDeep', last, { at }),
      issue('Expired', root, { days: -1 }),
    ];
    for (const issuer of issuers) {
      files['/issuer'] = typed('text/plain', issuer.pem + stranger.pem + last.pem);
      const refused = { saved: 0, requests: 0, reason: expect.stringContaining('TLS') };
      expect(await visit([issue('localhost', issuer, { at })]), issuer.name).toEqual(refused);
    }
    files['/issuer'] = der(middle);
    const other = await secureSite(
      (({ key, pem }) => ({ key: readFileSync(join(dir, key)), cert: pem }))(issue('localhost', middle, { at })),
    );
    const seeds = [other.seed.replace('127.0.0.1', 'other.localhost')];
    const { summary } = await crawl({ seeds, caFile: join(dir, root.file), allowPrivate: true });
    expect([other.requests, summary.unfetchedSeeds[0]?.reason]).toEqual([0, expect.stringContaining('another host')]);
  });

  test('an issuer that is private, missing or no certificate is named', async () => {
    const { files, store, middle, visit, at } = await authority();
    const inner = issue('localhost', middle, { at: at.replace('127.0.0.1', 'inner.test') });
    expect((await visit([inner])).reason).toMatch(/cannot be fetched from http:\/\/inner.test.*--allow-private/);
    expect(store.connections).toBe(0);
    const leaf = issue('localhost', middle, { at });
    expect((await visit([leaf])).reason).toContain('It answered 404');
    files['/issuer'] = { body: page('Parked') };
    expect((await visit([leaf])).reason).toContain('not a certificate');
    files['/issuer'] = { body: Buffer.alloc(100_000) };
    expect((await visit([leaf])).reason).toContain('too large');
  });

  test.each([startTinyproxy, startMicrosocks])('an issuer is fetched by the same exit (%#)', async (startProxy) => {
    const { middle, visit } = await authority();
    const from: unknown[] = [];
    const store = await startSite((_path, { socket }) => (from.push(socket.remoteAddress) ? der(middle) : null));
    const proxies = [{ url: (await startProxy({ from: '127.0.0.2' })).url }];
    expect(await visit([issue('localhost', middle, { at: store.origin })], { proxies })).toMatchObject({ saved: 3 });
    expect(from).toEqual(['127.0.0.2']);
  });

  test('chains out of order, or with stray and expired certificates, are accepted', async () => {
    const { files, store, root, middle, visit, at } = await authority();
    const lower = issue('Lower', middle);
    const oldRoot = issue('OldRoot', undefined, { days: -1 });
    const crossSigned = issue('Root', oldRoot, { like: root, days: -1 });
    const leaf = issue('localhost', lower, { at });
    expect(await visit([leaf, oldRoot, middle, crossSigned, lower, leaf])).toMatchObject({ saved: 3 });
    expect(store.connections).toBe(0);
    files['/issuer'] = der(lower);
    expect(await visit([leaf, issue('Lower', middle, { like: lower, days: -1 }), middle])).toMatchObject({ saved: 3 });
  });
});
