// The browser's side of `startReactApp`.
import { type MouseEvent, type ReactNode, useEffect, useRef, useState } from 'react';
import { createRoot } from 'react-dom/client';

interface Item {
  id: number;
  name: string;
  text?: string;
}

async function query<Answer>(operationName: string, variables: object): Promise<Answer> {
  const body = JSON.stringify({ operationName, variables });
  return (await fetch('/query', { method: 'POST', headers: { 'Content-Type': 'application/json' }, body })).json();
}

function Link({ to, children }: { to: string; children: ReactNode }) {
  const follow = (event: MouseEvent): void => {
    event.preventDefault();
    history.pushState(null, '', to);
    dispatchEvent(new PopStateEvent('popstate'));
  };
  return (
    <a href={to} onClick={follow}>
      {children}
    </a>
  );
}

function List() {
  const [{ items, hasMore }, setList] = useState({ items: [] as Item[], hasMore: true });
  const end = useRef<HTMLParagraphElement>(null);
  useEffect(() => {
    const watcher = new IntersectionObserver(async ([{ isIntersecting }]) => {
      if (!isIntersecting) return;
      watcher.disconnect();
      const batch = await query<{ items: Item[]; hasMore: boolean }>('Items', { after: items.length });
      setList({ items: [...items, ...batch.items], hasMore: batch.hasMore });
    });
    if (hasMore && end.current) watcher.observe(end.current);
    return () => watcher.disconnect();
  }, [items, hasMore]);
  return (
    <main>
      <h1>Catalogue</h1>
      <ul>
        {items.map(({ id, name }) => (
          <li key={id}>
            <img src={`/pictures/${id}.svg`} alt="" loading="lazy" /> <Link to={`/items/${id}`}>{name}</Link>
          </li>
        ))}
      </ul>
      <p ref={end}>{hasMore ? 'Loading…' : 'That is all.'}</p>
    </main>
  );
}

function Detail({ id }: { id: number }) {
  const [item, setItem] = useState<Item | null>(null);
  useEffect(() => void query<Item>('Item', { id }).then(setItem), [id]);
  if (!item) return <p>Loading…</p>;
  return (
    <main>
      <h1>{item.name}</h1>
      <p>{item.text}</p>
      <Link to="/">Catalogue</Link>
    </main>
  );
}

function App() {
  const [path, setPath] = useState(location.pathname);
  useEffect(() => addEventListener('popstate', () => setPath(location.pathname)), []);
  const id = /^\/items\/(\d+)$/.exec(path)?.[1];
  useEffect(() => {
    document.title = id ? `Item ${id}` : 'Catalogue';
  }, [id]);
  return id ? <Detail id={Number(id)} /> : <List />;
}

createRoot(document.getElementById('root') as HTMLElement).render(<App />);
