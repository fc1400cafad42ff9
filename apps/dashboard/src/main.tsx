import 'uplot/dist/uPlot.min.css';
import './styles/base.css';
import './styles/shell.css';
import './styles/parts.css';
import './styles/content.css';
import './styles/screens.css';
import { QueryClientProvider } from '@tanstack/react-query';
import { createRoot } from 'react-dom/client';
import { queries } from './bus/live';
import { followOtherTabs, signInFromLink } from './bus/session';
import { finishSignOn } from './bus/single-sign-on';
import { App } from './shell/app';

signInFromLink();
addEventListener('hashchange', signInFromLink);

void finishSignOn().then(() => {
  followOtherTabs();
  createRoot(document.getElementById('root')!).render(
    <QueryClientProvider client={queries}>
      <App />
    </QueryClientProvider>,
  );
});
