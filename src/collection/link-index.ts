// The links of archived documents. A document is known by its URL and content, so an unchanged run adds nothing.
import { withoutTracking } from '../frontier/scope.ts';
import type { Link } from '../protocol/links.ts';
import type { Database } from './database.ts';
import { withDerivedIndex } from './derived-index.ts';

const SCHEMA = `
CREATE TABLE urls (id INTEGER PRIMARY KEY, url TEXT NOT NULL UNIQUE, untracked TEXT);
CREATE INDEX urls_untracked ON urls (untracked) WHERE untracked IS NOT NULL;
CREATE TABLE documents (
  id INTEGER PRIMARY KEY, url_id INTEGER NOT NULL, content TEXT NOT NULL, redirect TEXT, UNIQUE (url_id, content)
);
CREATE TABLE links (
  document_id INTEGER, place INTEGER, url_id INTEGER NOT NULL, kind TEXT NOT NULL, text TEXT NOT NULL,
  PRIMARY KEY (document_id, place)
) WITHOUT ROWID;
CREATE INDEX links_by_url ON links (url_id);
CREATE TABLE generation AS SELECT hex(randomblob(16)) AS id`;

export type StoredLink = Pick<Link, 'url' | 'kind' | 'text'>;

export interface DocumentLinks {
  links: StoredLink[];
  redirect: string | null;
}

export interface IndexedDocument {
  id: number;
  urlId: number;
  redirect: string | null;
  /** One for each link. */
  linkedIds: number[];
}

const SELECT_LINKS = `SELECT document_id AS documentId, source.url AS "from", u.url, kind, text FROM links
  JOIN urls u ON u.id = links.url_id JOIN documents d ON d.id = document_id JOIN urls source ON source.id = d.url_id`;

export type IndexedLink = StoredLink & { documentId: number; from: string };

export class LinkIndex {
  private readonly urlIds = new Map<string, number>();

  private constructor(private readonly db: Database) {}

  /** Opens it for one short step. */
  static use<Result>(dir: string, use: (index: LinkIndex) => Result, mode: 'read' | 'write' = 'read'): Result {
    return withDerivedIndex(dir, { name: 'links', version: 1, schema: SCHEMA }, (db) =>
      db.transaction(() => use(new LinkIndex(db)), mode === 'read' ? 'DEFERRED' : 'IMMEDIATE'),
    );
  }

  /** Differs each time that the index is made anew, and all its ids with it. */
  generation(): string {
    return this.db.get<{ id: string }>('SELECT id FROM generation')?.id ?? '';
  }

  document(url: string, content: string): IndexedDocument | undefined {
    const sql = `SELECT d.id, url_id AS urlId, redirect, (SELECT json_group_array(url_id) FROM links WHERE document_id = d.id) AS ids
      FROM urls u JOIN documents d ON d.url_id = u.id WHERE url = ? AND content = ?`;
    const row = this.db.get<Omit<IndexedDocument, 'linkedIds'> & { ids: string }>(sql, url, content);
    return row && { id: row.id, urlId: row.urlId, redirect: row.redirect, linkedIds: JSON.parse(row.ids) };
  }

  /** Adds nothing if another reader has got there first. */
  add(url: string, content: string, { links, redirect }: DocumentLinks): void {
    const sql = 'INSERT OR IGNORE INTO documents (url_id, content, redirect) VALUES (?, ?, ?)';
    const { id, changes } = this.db.run(sql, this.idOf(url), content, redirect);
    for (const [place, link] of changes > 0 ? links.entries() : [])
      this.db.run('INSERT INTO links VALUES (?, ?, ?, ?, ?)', id, place, this.idOf(link.url), link.kind, link.text);
  }

  urlOf(id: number): string {
    return this.db.get<{ url: string }>('SELECT url FROM urls WHERE id = ?', id)?.url ?? '';
  }

  /** The URL's own id, and those of its spellings with tracking parameters. */
  spellingsOf(url: string): number[] {
    const sql = 'SELECT id FROM urls WHERE url = ?1 UNION SELECT id FROM urls WHERE untracked = ?1';
    return this.db.all<{ id: number }>(sql, url).map(({ id }) => id);
  }

  idsContaining(text: string): Set<number> {
    const rows = this.db.all<{ id: number }>('SELECT id FROM urls WHERE instr(lower(url), ?) > 0', text.toLowerCase());
    return new Set(rows.map(({ id }) => id));
  }

  linksIn(documentId: number): IndexedLink[] {
    return this.db.all(`${SELECT_LINKS} WHERE document_id = ? ORDER BY place`, documentId);
  }

  /** From every version of every document. */
  linksTo(urlId: number): IndexedLink[] {
    return this.db.all(`${SELECT_LINKS} WHERE links.url_id = ? ORDER BY document_id, place`, urlId);
  }

  private idOf(url: string): number {
    let id = this.urlIds.get(url) ?? this.db.get<{ id: number }>('SELECT id FROM urls WHERE url = ?', url)?.id;
    if (id === undefined) {
      const untracked = withoutTracking(url);
      id = this.db.run('INSERT INTO urls (url, untracked) VALUES (?, ?)', url, untracked === url ? null : untracked).id;
    }
    this.urlIds.set(url, id);
    return id;
  }
}
