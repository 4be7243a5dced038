import './shared/no-eval.ts';
import './shared/tokens.css';
import './shared/controls.css';
import { createRoot } from 'react-dom/client';
import { App } from './shell/app.tsx';
import { connect } from './shell/connect.ts';

connect();
createRoot(document.getElementById('root') as HTMLElement).render(<App />);
