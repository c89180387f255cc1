"""The command group, the shared options, and the `cluster` command."""

import codecs
import glob
import os
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click

from .methods import POINT_METHODS, MethodCommand, create_estimator
from .options import SPACE, TableOptions

_Command = Callable[..., None]
INPUT_PATH = click.Path(exists=True, dir_okay=False, allow_dash=True)
_SEPARATOR_ALIASES = {"tab": "\t", "\\t": "\t", "space": SPACE, "comma": ",", "semicolon": ";"}


def _is_dataset(name: str) -> bool:
    """Return whether `name` is a directory, or a glob that is not the name of a file."""
    return os.path.isdir(name) or (glob.escape(name) != name and not os.path.exists(name))


def _parse_input(name: str) -> str:
    return name if _is_dataset(name) else str(INPUT_PATH(name))


def _parse_separator(text: str) -> str:
    separator = _SEPARATOR_ALIASES.get(text, text)
    if len(separator) != 1 or separator in '"\r\n':
        raise ValueError(f"expected one character, 'tab' or 'space', got {text!r}.")
    return separator


def _parse_added_columns(
    _: click.Context, __: click.Parameter, text: str | None
) -> tuple[str, ...]:
    choice = click.Choice(["noise", "outlier-score", "layers"])
    return () if text is None else tuple(choice(name.strip()) for name in text.split(","))


def _parse_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"{name!r} is not a text encoding.") from None
    return codecs.lookup(name).name


SAVE_MODEL_OPTION = click.option(
    "--save-model",
    type=click.Path(dir_okay=False),
    help="Save the model for `fastdpc predict`. The file contains the training data.",
)
_SHARED_OPTIONS = [
    click.option(
        "-o",
        "--output",
        type=click.Path(dir_okay=False, allow_dash=True),
        help="Write the rows and cluster labels: .csv, .tsv, .txt, .parquet, .xlsx, .npy, or - "
        "for standard output.",
    ),
    click.option("--plot", type=click.Path(dir_okay=False), help="Save a plot: .png, .svg, .pdf."),
    click.option("--label-column", default="cluster", metavar="NAME", help="Label column name."),
    click.option(
        "-c",
        "--columns",
        multiple=True,
        metavar="LIST",
        help="Feature columns: names, 1-based numbers or ranges, such as x,y or 2-10.",
    ),
    click.option("-x", "--exclude", multiple=True, metavar="LIST", help="Columns to exclude."),
    click.option("--sep", type=_parse_separator, metavar="CHAR", help="A character, tab or space."),
    click.option(
        "--decimal",
        type=click.Choice([".", ","]),
        help="The decimal mark. The other mark is then the thousands separator.",
    ),
    click.option("--header/--no-header", default=None, help="Whether the first row is a header."),
    click.option(
        "--skip-rows", type=click.IntRange(0), default=0, metavar="N", help="Leading lines to skip."
    ),
    click.option(
        "--skip-footer", type=click.IntRange(0), default=0, metavar="N", help="Final rows to skip."
    ),
    click.option("--quotes/--no-quotes", default=True, help="Whether quotes enclose fields."),
    click.option("--encoding", type=_parse_encoding, metavar="NAME", help="Default: UTF-8."),
    click.option("--sheet", metavar="NAME", help="The worksheet to read."),
    click.option("-q", "--quiet", is_flag=True, help="Hide the summary and progress bars."),
]


def _show_version(ctx: click.Context, _: click.Parameter, is_requested: bool) -> None:
    if is_requested:
        from .. import __version__

        click.echo(f"fastdpc {__version__}")
        ctx.exit()


def add_shared_options(command: Any, excluded: tuple[str, ...] = ()) -> _Command:
    for option in reversed(_SHARED_OPTIONS):
        command = option(command)
    command.__click_params__ = [p for p in command.__click_params__ if p.name not in excluded]
    return command


def _pop_fields(dataclass_type: type, parameters: dict[str, Any]) -> dict[str, Any]:
    names = [field.name for field in fields(dataclass_type)]
    return {name: parameters.pop(name) for name in names if name in parameters}


def create_options(parameters: dict[str, Any], *paths: str) -> tuple[TableOptions, Any]:
    """Remove the table options and the output paths from `parameters`. `paths` are the inputs."""
    from .outputs import OutputPaths

    options = TableOptions(**_pop_fields(TableOptions, parameters))
    outputs = OutputPaths(**_pop_fields(OutputPaths, parameters))
    outputs.check_paths(paths)
    return options, outputs


def create_job(method: str, parameters: dict[str, Any], *paths: str) -> tuple[Any, Any, Any]:
    """Split `parameters` into the table options, the estimator and the output paths."""
    options, outputs = create_options(parameters, *paths)
    return options, create_estimator(method, parameters, outputs.quiet), outputs


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_version,
    help="Show the version and exit.",
)
def fastdpc() -> None:
    """Density-peaks clustering of table rows and signal recordings.

    \b
    Examples:
      fastdpc cluster points.csv -o clustered.csv --plot clusters.png
      fastdpc cluster customers.xlsx --report segments.html
      fastdpc signals recordings/*.txt -o clusters.csv
      fastdpc timeline night.edf -o states.csv --plot states.png
    """


@fastdpc.command(cls=MethodCommand, methods=POINT_METHODS)
@click.argument("file", type=_parse_input)
@click.option(
    "--scale",
    type=click.Choice(["auto", "mixed", "none", "standard", "minmax", "robust"]),
    default="auto",
    show_default=True,
    help="Column scaling. 'mixed' suits amounts, counts and categories together, and 'auto' "
    "selects it unless the columns appear to have a common unit.",
)
@click.option(
    "--missing",
    type=click.Choice(["auto", "nearest", "median", "skip", "stop"]),
    default="auto",
    show_default=True,
    help="For a missing value: use that of the nearest row, use the column median, skip the row, "
    "or exit with an error. 'auto' is 'nearest' for up to a quarter of a column.",
)
@click.option("--weights", metavar="COLUMN", help="The column of sample weights.")
@click.option(
    "--angle-unit",
    type=click.Choice(["degrees", "radians"]),
    help="The unit of latitude and longitude. Default: degrees.",
)
@click.option(
    "--layer",
    type=click.IntRange(0),
    metavar="INDEX",
    help="Use a coarser or finer partition from the summary's list of layers.",
)
@click.option(
    "--add-columns",
    callback=_parse_added_columns,
    metavar="LIST",
    help="Further output columns: any of noise,outlier-score,layers.",
)
@click.option(
    "--report",
    type=click.Path(dir_okay=False),
    help="Save an interactive .html page that works offline. It contains a sample of the rows.",
)
@click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run on this Dask cluster, whose workers can read the Parquet input and write the output.",
)
@SAVE_MODEL_OPTION
@add_shared_options
def cluster(file: str, method: str, scheduler: str | None, **parameters: Any) -> None:
    """Cluster the rows of a table.

    FILE is CSV, TSV, space-aligned text, .parquet, .xlsx, .npy or .arff, optionally compressed
    (.gz), or - for text on standard input. Each parameter of the method is also an option, such as
    -k/--n-clusters and --metric; `--method autodpc --help` lists them. With `--metric haversine`,
    latitude and longitude are in degrees, and distances end in km or m.

    A directory or a quoted glob of Parquet files is clustered with Dask, and -o is then a new
    directory.

    \b
    Examples:
      fastdpc cluster points.csv -o clustered.csv --plot clusters.png
      fastdpc cluster wines.xlsx --exclude year --scale standard -k 3
      fastdpc cluster towns.tsv --columns lat,lon --metric haversine --weights population
      fastdpc cluster points.npy --method dpc --cutoff 0.5
    """
    from .points import PointOptions, cluster_points

    settings = PointOptions(**_pop_fields(PointOptions, parameters))
    if not (scheduler or _is_dataset(file)):
        cluster_points(file, *create_job(method, parameters, file), settings)
        return
    try:
        from .distributed_points import cluster_dataset
    except ModuleNotFoundError as error:
        raise click.ClickException(f"{error}. Install fastdpc with its extra, [dask].") from None
    cluster_dataset(file, scheduler, *create_job(method, parameters), settings)
