import './shared/no-eval.ts';
import './shared/tokens.css';
import './shared/controls.css';
import './shared/layout.css';
import './shared/parts.css';
import './shared/grid.css';
import './shared/chart.css';
import { createRoot } from 'react-dom/client';
import { Root } from './remote/root.tsx';
import { connect } from './shell/connect.ts';
import './shell/phone.css';

connect();
createRoot(document.getElementById('root') as HTMLElement).render(<Root />);
