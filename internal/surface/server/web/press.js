
// Tells a press that was meant from one that a control came under.
// A second is longer than a double tap, and shorter than reading an entry.
const SETTLE_MS = 1000;
const WATCH_MS = 100;
// This is about how long a hand takes to react to what it sees.
const REACTION_MS = 400;

function unsettle(control) {
  control.stillSince = performance.now();
  control.ariaDisabled = true;
}

// isSettled reports whether a control has been shown in one place, and left alone, for long enough.
function isSettled(control) {
  const { x, y, width, height } = control.getBoundingClientRect();
  const onScreen = [x, y, width, height].join();
  const inPage = [x + scrollX, y + scrollY, width, height, document.documentElement.scrollHeight].map(Math.round).join();
  // Scrolling is the person's own doing, and changes only the first.
  const moved = onScreen !== control.onScreen && inPage !== control.inPage;
  Object.assign(control, { onScreen, inPage });
  if (moved || document.hidden) unsettle(control);
  const settled = performance.now() - control.stillSince >= SETTLE_MS;
  if (settled) control.ariaDisabled = null;
  return settled;
}

// decisiveButton acts only on a press that both begins and ends while it is settled.
// Every press starts the wait again, so no series of taps or strokes outlasts it.
function decisiveButton(name, className, label, act) {
  let spoilt = false;
  const control = button("decisive " + className, label, (event) => {
    const meant = !spoilt && event.detail < 2 && isSettled(control);
    spoilt = false;
    unsettle(control);
    if (meant) act();
  });
  control.onpointerdown = () => { spoilt = !isSettled(control); };
  control.onkeydown = (event) => {
    if (event.key === "Enter" || event.key === " ") spoilt = event.repeat || !isSettled(control);
  };
  unsettle(control);
  return Object.assign(control, { name });
}

// Stopping a run cannot be undone, so it takes a second press.
function stopButton(stop) {
  const disarm = () => {
    delete control.dataset.armed;
    control.textContent = "Stop the run";
  };
  const control = decisiveButton("stop", "danger end", "Stop the run", () => {
    if ("armed" in control.dataset) {
      disarm();
      stop();
    } else {
      control.dataset.armed = "";
      control.textContent = "Press again to stop";
    }
  });
  return Object.assign(control, { onblur: disarm });
}

// A row that has just taken another's place is not the one that the pointer was aimed at. A key's press has no detail.
function noteShift(row) {
  const shifted = performance.now();
  row.onclick = (event) => {
    if (event.detail > 0 && performance.now() - shifted < REACTION_MS) event.preventDefault();
  };
}

const decisiveButtons = () => document.querySelectorAll(".decisive");
setInterval(() => decisiveButtons().forEach(isSettled), WATCH_MS);
// The click that brings a window forward is not aimed at anything in it.
addEventListener("focus", () => decisiveButtons().forEach(unsettle));
document.addEventListener("visibilitychange", () => decisiveButtons().forEach(unsettle));
