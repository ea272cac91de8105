// Runs inside an nglview widget: fits the molecule to the frame and plays any frames in a loop.
function (widget, packed) {
  const stage = widget.stage, molecule = stage.compList[0], box = stage.viewer.container;
  stage.setParameters({ tooltip: false, fogNear: 100, fogFar: 100, clipDist: 0 });
  box.setAttribute("role", "img");
  box.setAttribute("aria-label", "A rotatable 3D view of the protein, described in the caption below");
  // nglview sizes itself once, before the page has settled.
  new ResizeObserver(() => {
    box.style.width = widget.el.clientWidth + "px";
    stage.handleResize();
    molecule.autoView();
    if (box.clientWidth > 1.4 * box.clientHeight) stage.viewerControls.zoom(0.15);
  }).observe(widget.el);
  if (!packed) return;

  const frames = new Float32Array(Uint8Array.from(atob(packed), (c) => c.charCodeAt(0)).buffer);
  const size = 3 * molecule.structure.atomCount, count = frames.length / size;
  const now = new Float32Array(size), button = document.createElement("button");
  let playing = !matchMedia("(prefers-reduced-motion: reduce)").matches && size < 6000;
  let visible = false, time = 0;
  const name = () => (button.textContent = playing ? "Pause" : "Play");
  button.style.cssText = "position:absolute;left:8px;bottom:8px;color:#222;background:#eee;border:1px solid #999;border-radius:4px";
  button.onclick = () => { playing = !playing; name(); };
  name();
  box.append(button);
  new IntersectionObserver(([entry]) => (visible = entry.isIntersecting)).observe(box);
  setInterval(() => {
    if (!playing || !visible) return;
    time += count > 2 ? 0.25 : 0.05;
    const from = Math.floor(time) % count, to = (from + 1) % count;
    const share = (1 - Math.cos(Math.PI * (time % 1))) / 2;
    for (let i = 0; i < size; i++) {
      now[i] = frames[from * size + i] * (1 - share) + frames[to * size + i] * share;
    }
    molecule.structure.updatePosition(now, false);
    molecule.updateRepresentations({ position: true });
  }, 50);
}
