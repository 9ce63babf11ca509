"""Messages are data: the library names settings, and each face words them for its own users."""

import ast
import pickle
import re
import string
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import typer

import nichecraft
from nichecraft import Study, messages
from nichecraft.app import views, work
from nichecraft.app.jobs import Job
from nichecraft.app.problems import as_label
from nichecraft.app.project import Project
from nichecraft.app.rendering import html
from nichecraft.app.steps import control_for
from nichecraft.cli import app
from nichecraft.cli.wording import as_option
from nichecraft.diagnostics.finding import Check
from nichecraft.errors import InputError
from nichecraft.messages import Message, facing, joined, worded
from nichecraft.progress import progress_bars
from nichecraft.records import GbifQuery

SOURCE = Path(nichecraft.__file__).parent
COMMANDS = typer.main.get_command(app).commands
SETTINGS = set(Study.setting_names())


def options_of(command):
    return {option for parameter in COMMANDS[command].params for option in parameter.opts}


def on_command_line(command):
    return partial(as_option, command, options_of(command))


@cache
def nodes():
    """Every node of the source, with its file and line."""
    return [
        (f"{path.relative_to(SOURCE).as_posix()}:{getattr(node, 'lineno', 0)}", node)
        for path in sorted(SOURCE.rglob("*.py"))
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
    ]


def file_of(place):
    return place.partition(":")[0]


def is_text(node):
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def message_calls():
    """All but those that join messages, or rebuild one from its own template."""
    return [
        (place, node)
        for place, node in nodes()
        if isinstance(node, ast.Call)
        and re.fullmatch(r"Message|(\w+Error|TooFewRecords|NoCRS)\.of", ast.unparse(node.func))
        and not place.startswith(("messages.py", "errors.py", "storage.py"))
        and getattr(node.args[1], "attr", "") != "template"
    ]


def mentions():
    return [
        (place, *piece.partition("=")[::2])
        for place, call in message_calls()
        if is_text(call.args[1])
        for piece in call.args[1].value.split("`")[1::2]
    ]


def test_only_the_command_line_names_its_flags():
    flags = {option for name in COMMANDS for option in options_of(name) if option[:2] == "--"}
    assert {"--set", "--crs", "--out"} <= flags
    texts = [(place, node.value) for place, node in nodes() if is_text(node)]
    texts += [(path.name, path.read_text("utf-8")) for path in SOURCE.rglob("*.html")]
    named = [
        f"{place} {flag}"
        for place, text in texts
        if not place.startswith("cli/")
        for flag in re.findall(r"(?<!var\()--[a-z][a-z-]*", text)
        if flag in flags
    ]
    assert named == []


def test_each_message_has_a_literal_template_and_a_value_for_each_field():
    faulty = []
    for place, call in message_calls():
        template = call.args[1]
        if not is_text(template) or template.value.count("`") % 2:
            faulty.append(place)
            continue
        fields = {name for _, name, _, _ in string.Formatter().parse(template.value)} - {None}
        given = {keyword.arg for keyword in call.keywords}
        if not fields <= given and None not in given:  # None stands for **values
            faulty.append(f"{place} lacks {fields - given}")
    assert len(message_calls()) > 50
    assert faulty == []


def test_each_setting_that_a_message_names_exists():
    """Or it is an argument, of a function in `api` or in the message's own file."""
    arguments = {(file_of(place), node.arg) for place, node in nodes() if isinstance(node, ast.arg)}
    known = {name for file, name in arguments if file == "api.py"}
    known |= {*SETTINGS, *Study.model_fields, "gazetteers", "gazetteers.file", "gbif.for"}
    known |= {f"gbif.{name}" for name in GbifQuery.model_fields}
    tables = tuple(
        f"{name}." for name in SETTINGS if control_for(name).kind in ("table", "named_files")
    )
    unknown = [
        f"{place} {setting}"
        for place, setting, _ in mentions()
        if setting not in known and not setting.startswith(tables) and "{" not in setting
        if (file_of(place), setting) not in arguments
    ]
    assert len(mentions()) > 50
    assert unknown == []


def test_each_choice_that_a_message_suggests_is_on_offer():
    refused = [
        f"{place} {setting}={value}"
        for place, setting, value in mentions()
        if setting in SETTINGS and control_for(setting).options and value.islower()
        if "{" not in value and not set(value.split(",")) <= set(control_for(setting).options)
    ]
    assert refused == []


def test_no_sentence_names_a_setting_outside_a_message():
    exempt = {id(call.args[1]) for _, call in message_calls()}
    exempt |= {id(node.value) for _, node in nodes() if isinstance(node, ast.Expr)}  # docstrings
    # These list the steps' settings, and show how an assignment is typed.
    speak_of_names = ("app/steps.py", "cli/", "study/file.py")
    named = [
        f"{place} {name}"
        for place, node in nodes()
        if is_text(node) and " " in node.value and id(node) not in exempt
        if not place.startswith(speak_of_names)
        for name in re.findall(r"\b[a-z]+\.[a-z_]+", node.value)
        if name in SETTINGS
    ]
    assert named == []


@pytest.mark.parametrize(
    ("mention", "python", "command_line", "form"),
    [
        ("bias.method=auto", 'bias="auto"', "--bias auto", "“Bias method” set to “Automatic”"),
        ("bias.method=none", 'bias="none"', "--bias none", "“Bias method” set to “No correction”"),
        (
            "target_group=FILE",
            "target_group=FILE",
            "--target-group FILE",
            "“Target group” on the Thinning and bias step",
        ),
        (
            "audit.access=FILE",
            'audit={"access": FILE}',
            "--set audit.access=FILE",
            "“Access layers” on the Audit step",
        ),
        ("out", "`out`", "--out", "folder"),
        ("reading.crs", "`crs`", "--crs", "“Coordinate system of the records”"),
        ("partition.folds", "`partition.folds`", "partition.folds", "“Folds”"),
        (
            "reading.swap_axes=true",
            "swap_axes=True",
            "--set reading.swap_axes=true",
            "“Swap axes”",
        ),
        (
            "maps.check_units=false",
            'maps={"check_units": False}',
            "--set maps.check_units=false",
            "“Check units” switched off",
        ),
        (
            "filters.months=5,6",
            'filters={"months": [5, 6]}',
            "--set filters.months=5,6",
            "“Months” set to 5,6",
        ),
        (
            "reading.decimal=,",
            'reading={"decimal": ","}',
            "--set reading.decimal=,",
            "“Decimal” set to “,”",
        ),
        (
            "reading.species=Latin name",
            'reading={"species": "Latin name"}',
            '--set "reading.species=Latin name"',
            "“Species” set to Latin name",
        ),
        (
            "gbif.for=RECORDS",
            "`nichecraft.records.fetch_effort`",
            "nichecraft gbif --for RECORDS",
            "“Fetch only the effort” under “Records from GBIF”",
        ),
        (
            "gbif.target_group=family",
            'GbifQuery(target_group="family")',
            "nichecraft gbif --target-group family",
            "“Target group” set to family under “Records from GBIF”",
        ),
    ],
)
def test_each_face_words_a_setting_for_its_own_users(mention, python, command_line, form):
    message = Message("any", f"`{mention}`")
    assert message == python
    assert worded(message, on_command_line("run")) == command_line
    assert worded(message, as_label) == form


def test_a_flag_is_named_only_where_the_command_has_it():
    message = Message("any", "`models=gam`, `overwrite=true`")
    assert worded(message, on_command_line("run")).startswith("--models gam, ")
    assert worded(message, on_command_line("extract")) == "--set models=gam, --overwrite"
    assert worded(Message("any", "`gbif.countries=CZ`"), on_command_line("gbif")) == "--country CZ"


def test_a_value_from_the_data_is_neither_a_blank_nor_a_template():
    message = Message("any", "{name}: `reading.species={column}`", name="`{x}`", column="ID")
    assert message == '`{x}`: reading={"species": "ID"}'


def test_the_python_that_messages_suggest_makes_a_study():
    suggested = [
        Message("any", f"`{setting}={value}`")
        for _, setting, value in mentions()
        if setting in SETTINGS and value and "{" not in value and not value.isupper()
    ]
    assert len(suggested) > 20
    for keyword in suggested:
        try:
            eval(f"Study(records='a', predictors='b', {keyword})")
        except InputError as error:
            # Some need another setting beside them, but none may be of the wrong name or type.
            assert isinstance(error.message, Message), keyword
            assert error.message.code != "invalid", keyword


def test_a_message_keeps_its_settings_when_nested_joined_or_sent_to_another_process():
    inner = Message("inner", "use `bias.method=none`")
    outer = joined(
        [Message("outer", "{count:,} is few: {cause}.", count=1000, cause=inner), "", "Go."]
    )
    error = pickle.loads(pickle.dumps(InputError(outer)))
    assert error.message.settings == ["bias.method"]
    assert worded(error.message, on_command_line("run")) == "1,000 is few: use --bias none. Go."


def test_findings_and_notices_are_worded_for_the_face_in_use(capsys):
    advice = Message("any", "Use `bias.method=none`.")
    with facing(on_command_line("run")), progress_bars(True) as progress:
        progress("Note: a stage, whatever its name", 1)
        progress(advice, 1)
        assert Check("bias", "any").not_run("why", advice).as_json()["advice"] == "Use --bias none."
    assert capsys.readouterr().err == "Note: Use --bias none.\n"
    assert messages.face.get() is messages.in_python


def test_one_error_reads_rightly_in_all_three_faces(cli, files, tmp_path):
    metres = pl.read_csv(files.records).with_columns(pl.col("longitude", "latitude") * 1e5)
    metres.write_csv(records := tmp_path / "metres.csv")
    study = Study(records=records, predictors=files.env, out=tmp_path / "out", workers=1)

    with pytest.raises(InputError) as raised:
        nichecraft.run(study, progress=False)
    code, printed = cli("run", records, "--predictors", files.env, "--out", tmp_path / "out")
    job = Job("The run", "results", work.run_job, study)
    while job.state == "running":
        time.sleep(0.05)
    page = html("job.html", project=Project(tmp_path), job=job, here="results")

    shown = {"python": str(raised.value), "command line": printed, "app": page}
    words = {
        "python": r"`crs`|\bcrs=",
        "command line": "--crs",
        "app": "“Coordinate system of the records”",
    }
    for face, text in shown.items():
        assert [name for name, own in words.items() if re.search(own, text)] == [face]
    assert code == 1 and "records#reading.crs" in page


@pytest.mark.parametrize(("kind", "job"), [("audit", work.audit_job), ("results", work.run_job)])
def test_the_app_shows_advice_by_its_labels(study, kind, job):
    with facing(as_label):
        job(lambda stage, share: None, study.changed(audit={"replicates": 4}))
    page = views.load_chapter(study.out, kind, 0).html
    assert "“Niche” set to “Specialist”" in page
    assert "audit={" not in page


def test_an_error_names_the_arguments_of_the_function_that_was_called(
    files, write_raster, tmp_path
):
    layer = write_raster(tmp_path / "rain.tif", np.eye(9) * 7.5, 5e5, 5e6, 1e3, crs=None)
    with pytest.raises(InputError, match=r" crs="):
        nichecraft.read_predictors(layer)
    with pytest.raises(InputError, match=r' layers=\{"crs": '):
        nichecraft.run(files.records, tmp_path / "out", predictors=layer, progress=False)

    unnamed = pl.DataFrame({"species": ["Apus apus"], "p": [1.5], "q": [2.5]})
    with pytest.raises(InputError, match=" longitude=NAME"):
        nichecraft.read_records(unnamed)
    with pytest.raises(InputError, match=r' reading=\{"longitude": NAME'):
        nichecraft.extract(unnamed, predictors=files.env)


@pytest.mark.parametrize(
    ("option", "shown"),
    [
        (["--years", "lately"], "--years takes a year or a span, such as 1990-2020, not 'lately'"),
        (["--country", "Narnia"], "--country takes English names or two-letter ISO codes"),
        (["--method", "guess"], "--method cannot be 'guess'"),
    ],
)
def test_a_bad_request_to_gbif_is_refused_by_its_option(cli, tmp_path, monkeypatch, option, shown):
    monkeypatch.setattr("nichecraft.records.fetch_gbif", pytest.fail)
    code, printed = cli("gbif", "Apus apus", "--out", tmp_path, *option)
    assert code == 1 and shown in printed


@pytest.mark.parametrize(
    "line",
    [
        'f"Note: {message}"',
        '"Note: " + message',
        'message + "."',
        'message.rstrip(".")',
        "str(InputError(message))",
        'InputError(" ".join(["Note:", message]))',
        'Message("any", "{cause}", cause=" ".join(["Note:", message]))',
        'worded(" ".join(["Note:", message]), as_label)',
    ],
)
def test_the_suite_notices_a_message_that_is_flattened(flattened, line):
    code = compile(f"message = Message('any', template); {line}", SOURCE / "somewhere.py", "exec")
    exec(code, globals(), {"template": "It names no setting."})
    assert flattened == []
    exec(code, globals(), {"template": "It names `seed=1`."})
    assert flattened[0].startswith("somewhere.py:1")
    flattened.clear()
