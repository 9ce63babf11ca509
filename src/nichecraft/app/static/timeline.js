// A slider through the maps that differ only in their period. It moves the list of maps, and follows it.
import { $ } from "./page.js";

export function followTimelines(tool, timelines, picker) {
  const [slider, label] = [$("input", tool), $("output", tool)];
  let line;
  function follow() {
    const isPicked = ([overlay]) => overlay === Number(picker.value);
    line = timelines.find((one) => one.some(isPicked));
    tool.hidden = !line;
    if (!line) return;
    const at = line.findIndex(isPicked);
    Object.assign(slider, { max: line.length - 1, value: at, ariaValueText: line[at][1] });
    label.value = line[at][1];
  }
  slider.oninput = () => {
    picker.value = line[slider.valueAsNumber][0];
    picker.dispatchEvent(new Event("change"));
  };
  picker.addEventListener("change", follow);
  follow();
}
