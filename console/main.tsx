import { render } from 'preact';
import { App } from './app';
import { WatchHealth } from './health';
import { guardAgainstRepeats } from './ui/steady-button';

guardAgainstRepeats();
render(
  <WatchHealth>
    <App />
  </WatchHealth>,
  document.getElementById('console')!,
);
