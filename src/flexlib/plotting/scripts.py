"""The browser scripts that make 3D views and equations work with no network."""

from pathlib import Path

from flexlib.io.errors import FlexlibError

GATHERED = Path(__file__).parent / "scripts"  # filled from npm when the package is built


def gathered_script(name: str) -> Path:
    """A script that came from npm, if it could be reached when flexlib was installed."""
    if not (GATHERED / name).exists():
        raise FlexlibError(
            "reports and the book need browser scripts that npm could not fetch when flexlib was "
            "installed; install it again where npm's registry can be reached"
        )
    return GATHERED / name


def widget_scripts() -> dict[str, Path]:
    """The module loader, Jupyter's widget manager and nglview's own bundle."""
    from jupyter_core.paths import jupyter_path

    scripts = {name: gathered_script(name) for name in ("require.js", "embed-amd.js")}
    for folder in jupyter_path("nbextensions", "nglview-js-widgets"):
        viewer = Path(folder, "index.js")
        if viewer.exists():
            return scripts | {"nglview-js-widgets.js": viewer}
    raise FlexlibError("nglview's script is missing; install flexlib with the 'report' extra")
