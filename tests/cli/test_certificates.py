"""Every kind of connection finds the system's authorities, wherever the distribution keeps them."""

import os
import shutil
import subprocess
import sys
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from helpers import BUILD, INFERRY, call, colour_model, lines_of, picture
from servers import certificate_for, free_port, site_fixture, text_of, wait_for  # noqa: F401

FEDORA = "pki/ca-trust/extracted/pem/tls-ca-bundle.pem"


@pytest.fixture
def servers(site, monkeypatch):
    """The addresses of a hub's model, a camera and a broker, whose certificate authority.pem has signed."""
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "HF_HUB_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    tls = certificate_for("server", "IP:127.0.0.1", certificate_for("authority", "DNS:authority.example"))
    colour_model("owner/repo/resolve/main/model.onnx")
    host = site.serve(ThreadingHTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler), tls)
    monkeypatch.setenv("HF_ENDPOINT", f"https://{host}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    site.broker(port := free_port(), f"allow_anonymous true\ncertfile {tls[0]}\nkeyfile {tls[1]}")
    return "hf://owner/repo/model.onnx", f"https://{host}/{picture()}", f"mqtts://127.0.0.1:{port}"


def on_system_with(place=None):
    """The start of a command that sees an /etc of its own, with authority.pem at that place."""
    private = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*private, "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("this user may not make a mount namespace")
    Path("etc/ssl/certs").mkdir(parents=True)
    # The loader's cache, and the links by which Debian chooses among libraries.
    shutil.copy("/etc/ld.so.cache", "etc")
    if Path("/etc/alternatives").is_dir():
        shutil.copytree("/etc/alternatives", "etc/alternatives", symlinks=True)
    if place:
        Path("etc", place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy("authority.pem", Path("etc", place))
    return [*private, "sh", "-c", 'mount -n --bind etc /etc && exec "$@"', "sh"]


def hashed_name():
    return call("openssl", "x509", "-hash", "-noout", "-in", "authority.pem").stdout.strip() + ".0"


def assert_all_are_trusted(start, servers):
    model, camera, broker = servers
    done = call(*start, INFERRY, "run", "-m", model, camera, "-o", "-", "-o", broker)
    assert [line["classes"][0]["class"] for line in lines_of(done.stdout)] == [0]


def assert_each_says(cure, start, servers, site):
    model, camera, broker = servers
    assert cure in call(*start, INFERRY, "run", "-m", model, picture(), status=1).stderr
    assert (
        cure in call(*start, INFERRY, "run", "-m", colour_model(), picture(), "-o", broker, status=1).stderr
    )
    site.start("camera.log", *start, INFERRY, "run", "-m", colour_model(), camera)
    wait_for(lambda: cure in text_of("camera.log"))


@pytest.mark.parametrize(
    "place", ["ssl/certs/ca-certificates.crt", FEDORA, "pki/tls/certs/ca-bundle.crt", "pki/tls/certs/{hash}"]
)
def test_each_layout_serves_downloads_cameras_and_brokers(servers, place):
    assert_all_are_trusted(on_system_with(place.format(hash=hashed_name())), servers)


@pytest.mark.parametrize(
    ("name", "value"), [("SSL_CERT_FILE", "authority.pem"), ("SSL_CERT_DIR", "none:own")]
)
def test_the_environment_names_them_on_a_system_that_has_none(servers, monkeypatch, name, value):
    Path("own").mkdir()
    shutil.copy("authority.pem", Path("own", hashed_name()))
    monkeypatch.setenv(name, value)
    assert_all_are_trusted(on_system_with(), servers)


def test_a_cameras_certificate_in_the_environment_leaves_the_systems_folder_trusted(servers, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", certificate_for("other", "DNS:other.example")[0])
    assert_all_are_trusted(on_system_with(f"ssl/certs/{hashed_name()}"), servers)


def test_with_none_the_error_names_the_package_and_ca_file_still_serves(servers, site):
    start = on_system_with()
    assert_each_says("install the package ca-certificates", start, servers, site)
    _, camera, broker = servers
    trusted = [camera, "--ca-file", "authority.pem", "-o", f"{broker}?ca_file=authority.pem"]
    call(*start, INFERRY, "run", "-m", colour_model(), *trusted)


def test_a_wrong_variable_is_named(servers, site, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "absent.pem")
    assert_each_says("absent.pem is empty or cannot be read; correct SSL_CERT_FILE", [], servers, site)


def test_the_systems_authorities_vouch_for_no_stranger(servers):
    model, _, broker = servers
    start = on_system_with(FEDORA)
    shutil.copy(certificate_for("other", "DNS:other.example")[0], Path("etc", FEDORA))
    assert "is not trusted" in call(*start, INFERRY, "run", "-m", model, picture(), status=1).stderr
    done = call(*start, INFERRY, "run", "-m", colour_model(), picture(), "-o", broker, status=1)
    assert "TLS failed" in done.stderr


def test_a_download_from_python_names_the_cure_and_obeys_it(servers):
    program = "import sys, pathlib, inferry._download as d; d.download(sys.argv[1], pathlib.Path('copy.png'))"
    command, package = [sys.executable, "-c", program, servers[1]], {"PYTHONPATH": str(BUILD / "python")}
    assert "certificate in SSL_CERT_FILE" in call(*command, env=os.environ | package, status=1).stderr
    call(*command, env=os.environ | package | {"SSL_CERT_FILE": "authority.pem"})
    assert Path("copy.png").read_bytes() == Path("picture.png").read_bytes()
