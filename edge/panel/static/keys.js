// Typing without a keyboard: a barcode reader, and keys on the touch screen.

const BURST_MS = 35; // between a reader's keys; fingers are slower

const changed = (input) => input.dispatchEvent(new Event("input", { bubbles: true }));
const takesText = (element) => element.matches?.("input:read-write") && ["text", "search"].includes(element.type);

// A scan goes into `input` wherever the cursor is. Its closing Enter moves on to `next`, and
// never starts a test: the dish may still hold the last milk.
export function attendWedge(input, next) {
  let burst = { text: "", lastMs: -Infinity };
  addEventListener("keydown", (event) => {
    const { key, target, timeStamp } = event;
    const quick = timeStamp - burst.lastMs < BURST_MS && !event.repeat;
    if (key?.length === 1 && !event.ctrlKey && !event.metaKey) {
      if (key !== " " && !target.matches("input, select")) {
        input.focus();
        input.select();
      }
      if (!quick) burst = { text: "", field: document.activeElement, held: document.activeElement.value };
      Object.assign(burst, { text: burst.text + key, lastMs: timeStamp });
    } else if (key === "Enter") {
      const scanned = quick && burst.text.length > 1;
      if (scanned) {
        burst.field.value = burst.held;
        input.value = burst.text;
        changed(input);
      }
      if (scanned || target === input) {
        event.preventDefault();
        next.focus();
      }
      burst.lastMs = -Infinity;
    }
  });
}

export function attendKeys(keys) {
  let field;

  function show(input, asPad) {
    field = input;
    keys.hidden = false;
    keys.classList.toggle("pad", asPad);
    keys.classList.toggle("left", input.getBoundingClientRect().left > innerWidth / 3);
    keys.classList.toggle("shifted", !asPad && !input.value);
    if (!asPad) input.scrollIntoView({ block: "nearest" });
  }

  function offer(input) {
    if (!takesText(input)) return (keys.hidden = true);
    if (input.inputMode === "decimal") input.dataset.digits = "";
    input.inputMode = "none"; // the desktop's own keyboard stays away
    show(input, "digits" in input.dataset);
  }

  function type(text, from = field.selectionStart) {
    field.setRangeText(text, from, field.selectionEnd, "end");
    keys.classList.remove("shifted");
    changed(field);
  }

  const does = {
    erase() {
      const { value, selectionStart: start, selectionEnd: end } = field;
      type("", start < end ? start : start - ([...value.slice(0, start)].pop() ?? "").length);
    },
    shift: () => keys.classList.toggle("shifted"),
    switch: () => show(field, false),
    close: () => (keys.hidden = true),
  };

  addEventListener("focusin", ({ target }) => !keys.hidden && takesText(target) && offer(target));
  addEventListener("reset", does.close);
  keys.addEventListener("mousedown", (event) => event.preventDefault()); // the field keeps its cursor
  addEventListener("click", ({ target, pointerType }) => {
    if (!keys.contains(target)) {
      if (pointerType === "touch") offer(target.closest("label, #matches") ? document.activeElement : target);
      return;
    }
    if (!target.matches("kbd")) return;
    const text = target.dataset.types ?? target.textContent;
    if (target.dataset.does) does[target.dataset.does]();
    else type(keys.classList.contains("shifted") ? text.toUpperCase() : text);
  });
}
