"""The stack's files pass their validators, and agree with each other."""

import json
import re
import sys
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from support.commands import toolspan
from support.grafana import FILES
from support.stack import CHECKOUT, DASHBOARDS

pytest_plugins = ["support.stack"]

MANIFEST = CHECKOUT / "deploy/kubernetes.yaml"


@pytest.fixture
def services(stack, sandbox):
    file = f"--file={CHECKOUT / 'docker-compose.yml'}"
    command = [stack.program("docker-compose"), file, "config", "--format=json"]
    return json.loads(sandbox.run("compose", command))["services"]


def test_compose_pins_images_stays_on_loopback_and_mounts_what_exists(services):
    for service in services.values():
        assert re.search(r":v?\d+\.\d+\.\d+$", service["image"])
        assert {port["host_ip"] for port in service["ports"]} == {"127.0.0.1"}
        for volume in service.get("volumes", []):
            assert volume["type"] != "bind" or Path(volume["source"]).exists()
    assert [port["published"] for port in services["collector"]["ports"]] == ["4317", "4318"]


def read_as_mounted(stack, services, name):
    """The service's config file, with its variables as the compose file sets them."""
    [mount], environment = services[name]["volumes"], services[name]["environment"]
    assert services[name]["command"] == [f"--config={mount['target']}"]
    [config] = stack.read_yaml(Path(mount["source"]))
    variable = r"\$\{env:(\w+):-[^}]*\}"
    return json.loads(re.sub(variable, lambda found: environment[found[1]], json.dumps(config)))


def test_each_container_listens_where_the_others_look_for_it(stack, services):
    collector = read_as_mounted(stack, services, "collector")
    jaeger = read_as_mounted(stack, services, "jaeger")
    [grafana] = stack.read_yaml(DASHBOARDS / "provisioning/datasources/toolspan.yaml")
    listeners = {
        "collector": [*collector["receivers"]["otlp"]["protocols"].values()],
        "jaeger": [
            jaeger["receivers"]["otlp"]["protocols"]["http"],
            jaeger["extensions"]["jaeger_query"]["http"],
        ],
    }
    listening = {
        listener["endpoint"].replace("0.0.0.0", name)
        for name in listeners
        for listener in listeners[name]
    }
    urls = [exporter["endpoint"] for exporter in collector["exporters"].values()]
    urls += [source["url"] for source in grafana["datasources"]]
    sought = {urlsplit(url).netloc for url in urls}
    sought |= {f"{name}:{port['target']}" for name in listeners for port in services[name]["ports"]}
    assert sought == listening | {"prometheus:9090"}


def test_the_go_modules_have_the_releases_of_the_images(services):
    def pinned(program, module):
        text = (DASHBOARDS / "programs" / program / "go.mod").read_text()
        return set(re.findall(rf"{module} v(0\.\d+\.\d+)", text))

    release = {name: re.split(":v?", service["image"])[1] for name, service in services.items()}
    assert pinned("collector", r"go.opentelemetry.io/collector\S*") == {release["collector"]}
    # Prometheus 3.13.1 is version 0.313.1 of its module.
    major, minor, patch = release["prometheus"].split(".")
    assert pinned("prometheus", "prometheus/prometheus") == {f"0.{major}{minor:0>2}.{patch}"}


def test_promtool_passes_the_configuration_and_the_rules_tests(stack, sandbox):
    promtool, folder = stack.program("promtool"), DASHBOARDS / "prometheus"
    check = [promtool, "check", "config", "--lint-fatal", str(folder / "prometheus.yml")]
    sandbox.run("check", check)
    sandbox.run("test", [promtool, "test", "rules", str(folder / "alerts.test.yml")])


def test_the_dashboards_are_what_their_generator_writes(sandbox):
    sandbox.run("generate", [sys.executable, str(DASHBOARDS / "generate.py"), str(sandbox.home)])
    written = {path.name: path.read_text() for path in sandbox.home.glob("*.json")}
    assert written == {path.name: path.read_text() for path in FILES}


def test_the_dashboards_have_grafanas_own_types(stack, sandbox):
    (sandbox.home / "node_modules").symlink_to(stack.folder / "node/node_modules")
    # JSON has strings where the types have enums.
    source = """import type { Dashboard } from "@grafana/schema";
        type Json<T> = T extends string ? `${T}`
            : T extends object ? { [K in keyof T]: Json<T[K]> } : T;\n"""
    for path in FILES:
        source += f"export const {path.stem}: Json<Dashboard> = {path.read_text()};\n"
    (sandbox.home / "check.ts").write_text(source)
    options = "--noEmit --strict --skipLibCheck --target es2022 --moduleResolution bundler"
    # It reports on standard output, and a failure shows only standard error.
    tsc = ["sh", "-c", '"$@" >&2', "-", stack.program("tsc")]
    sandbox.run("tsc", [*tsc, *options.split(), "check.ts"])


def test_the_manifest_fits_kubernetes_schema(stack, sandbox):
    command = [stack.program("kubernetes-validate"), "--strict", str(MANIFEST)]
    assert sandbox.run("validate", command).count("passed") == 2


def test_the_sidecars_limits_fit_inside_the_pods(stack):
    deployment, service = stack.read_yaml(MANIFEST)
    pod = deployment["spec"]["template"]["spec"]
    [sidecar], [server], [volume] = pod["initContainers"], pod["containers"], pod["volumes"]
    options = dict(each.split("=", 1) for each in sidecar["args"][1:])

    assert options["--state-dir"] == sidecar["volumeMounts"][0]["mountPath"]
    limit = int(volume["emptyDir"]["sizeLimit"].removesuffix("Mi"))
    assert int(options["--retain-size"].removesuffix("MiB")) < limit
    stopping = server["lifecycle"]["preStop"]["sleep"]["seconds"]
    stopping += int(options["--drain-timeout"].removesuffix("s"))
    assert stopping < pod["terminationGracePeriodSeconds"]
    assert options["--listen"].endswith(f":{service['spec']['ports'][0]['targetPort']}")
    for probe in ["startupProbe", "livenessProbe", "readinessProbe"]:
        assert options["--admin"].endswith(f":{sidecar[probe]['httpGet']['port']}")


def test_the_image_is_built_with_the_crates_rust_version():
    workspace = tomllib.loads((CHECKOUT / "Cargo.toml").read_text())["workspace"]
    version = workspace["package"]["rust-version"]
    assert f"FROM rust:{version}-" in (CHECKOUT / "Dockerfile").read_text()


def test_toolspan_accepts_each_backends_settings(sandbox):
    page = (CHECKOUT / "docs/guides/backends.md").read_text()
    examples = re.findall(r"```toml\n(.+?)```", page, re.DOTALL)
    assert examples
    for example in examples:
        (config := sandbox.home / "config.toml").write_text(example)
        wrapper = toolspan(sandbox, f"--config={config}", "--no-otlp")
        sandbox.run("wrapper", [*wrapper, "--", "true"])
        assert sandbox.stderr("wrapper") == ""


def test_a_signals_own_headers_repeat_the_backends_key():
    page = (CHECKOUT / "docs/guides/backends.md").read_text()
    recipes = [tomllib.loads(text) for text in re.findall(r"```toml\n(.+?)```", page, re.DOTALL)]
    replacements = [
        (recipe["otlp-header"], dict(pair.split("=") for pair in value.split(",")))
        for recipe in recipes
        for name, value in recipe.get("otel", {}).items()
        if name.endswith("_HEADERS")
    ]
    assert replacements
    for shared, own in replacements:
        assert shared.items() <= own.items()
