"""Files that claim more than they should, or point elsewhere."""

import struct
import zlib
from pathlib import Path

import numpy as np

from helpers import capped, colour_model, error_of, ffmpeg, inferry, lines_of, run, video
from media import chart, encode, errors_by_source, png, png_chunk, save, tiff
from servers import site_fixture  # noqa: F401
from test_cameras import web_camera


def run_capped(*sources, megabytes=400, status=1):
    """With one thread, since each one's stack counts against the cap."""
    command = ["run", "-m", colour_model(), *sources, "--threads", 1]
    return inferry(*command, status=status, preexec_fn=capped(megabytes, 10))


def refusals(*sources):
    done = run_capped(*sources)
    assert done.stdout == ""
    return errors_by_source(done.stderr)


def patched(name, after, offset, layout, *values):
    data = bytearray(Path(name).read_bytes())
    struct.pack_into(layout, data, data.index(after) + offset, *values)
    Path(name).write_bytes(data)


def zeros(megabytes):
    """Deflated a thousandfold."""
    packer = zlib.compressobj()
    first, further = (packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + further * (megabytes - 1) + b"\3\0" + struct.pack(">HH", (megabytes << 20) % 65521, 1)


def test_a_picture_over_the_limit_is_refused_before_it_is_decoded():
    side = 30000
    patched(save("in/x.jpg", chart()), b"\xff\xc0", 5, ">HH", side, side)
    patched(save("in/progressive.jpg", chart(), progressive=True), b"\xff\xc2", 5, ">HH", side, side)
    patched(save("in/most.jpg", chart()), b"\xff\xc0", 5, ">HH", 65535, 65535)
    patched(save("in/x.bmp", chart()), b"BM", 18, "<ii", side, side)
    patched(save("in/x.gif", chart()), b"GIF", 6, "<HH", side, side)
    patched(save("in/large.gif", chart()), b"GIF", 6, "<HH", 12000, 12000)
    patched(save("in/x.tga", chart()), b"", 12, "<HH", side, side)
    patched(save("in/x.webp", chart(), lossless=True), b"VP8L", 9, "<I", (1 << 28) - 1)
    patched(save("in/x.jp2", chart()), b"\xff\x51", 6, ">II", side, side)
    Path("in/x.png").write_bytes(png(side, side, zeros(2600)))
    Path("in/long.png").write_bytes(png(1_000_000, 200, zeros(600)))
    Path("in/x.tif").write_bytes(tiff({256: side, 257: side, 259: 8}, zeros(900)))
    Path("in/x.ppm").write_bytes(b"P6\n30000 30000\n255\n" + bytes(1000))
    with Path(save("in/padded.png", chart())).open("ab") as padded:
        padded.truncate(3 << 30)
    errors = refusals("in")
    assert len(errors) == len(list(Path("in").iterdir()))
    assert {name: error for name, error in errors.items() if "limit" not in error} == {}


def test_a_picture_that_memory_cannot_hold_stops_no_other():
    Path("bomb.png").write_bytes(png(15000, 15000, zeros(644)))
    patched(save("bomb.jpg", chart(), progressive=True), b"\xff\xc2", 5, ">HH", 11000, 11000)
    sources = ["bomb.png", "bomb.jpg", save("small.png", chart())]
    done = run_capped(*sources, megabytes=600)
    assert [result["source"] for result in lines_of(done.stdout)] == ["small.png"]
    assert ["not enough memory" in error for error in errors_by_source(done.stderr).values()] == [True] * 2


def test_a_small_picture_cannot_hide_much_work():
    notes = b"".join(png_chunk(kind, b"x\0\0" + zeros(1000)) for kind in (b"iCCP", b"zTXt") * 4)
    Path("notes.png").write_bytes(png(1, 1, zlib.compress(bytes(4)), notes=notes))
    assert len(lines_of(run_capped("notes.png", status=0).stdout)) == 1
    jpeg = Path(save("scans.jpg", np.zeros((2000, 2000), np.uint8), progressive=True)).read_bytes()
    Path("scans.jpg").write_bytes(jpeg[:-2] + jpeg[jpeg.rindex(b"\xff\xda") : -2] * 50000 + jpeg[-2:])
    assert "100 scans" in refusals("scans.jpg")["scans.jpg"]


def huge_h264(side):
    """A parameter set that claims this size, before the pictures of a small video."""

    def golomb(value):
        return "0" * ((value + 1).bit_length() - 1) + f"{value + 1:b}"

    bits = (
        f"{66:08b}{0:08b}{62:08b}"
        + "".join(map(golomb, (0, 0, 2, 1)))
        + "0"
        + golomb(side // 16 - 1) * 2
        + "11001"
    )
    bits += "0" * (-len(bits) % 8)
    encode({"small.h264": "-profile:v baseline -pix_fmt yuv420p -preset ultrafast"}, [chart()] * 9)
    small = Path("small.h264").read_bytes()
    return (
        b"\0\0\0\1\x67" + int(bits, 2).to_bytes(len(bits) // 8, "big") + small[small.index(b"\0\0\0\1\x68") :]
    )


def test_a_video_over_the_limit_is_refused_before_it_is_decoded():
    Path("in").mkdir()
    Path("in/x.h264").write_bytes(huge_h264(16000))
    Path("in/x.y4m").write_bytes(b"YUV4MPEG2 W16000 H16000 F25:1 C420jpeg\nFRAME\n" + bytes(1000))
    Path("in/most.y4m").write_bytes(b"YUV4MPEG2 W60000 H60000 F25:1 C420jpeg\nFRAME\n" + bytes(1000))
    encode(
        {"in/x.avi": "-c:v ffv1", "in/x.mov": "-c:v qtrle", "in/x.mjpeg": "", "in/x.webm": "-c:v libvpx"},
        [chart()] * 2,
    )
    patched("in/x.avi", b"strf", 12, "<ii", 16000, 16000)
    patched("in/x.mov", b"rle ", 28, ">HH", 16000, 16000)
    patched("in/x.mjpeg", b"\xff\xc0", 5, ">HH", 16000, 16000)
    Path("in/x.mjpeg").write_bytes(
        Path("in/x.mjpeg").read_bytes().replace(b"\xff\xd9", b"U" * 1_100_000 + b"\xff\xd9", 1)
    )
    patched("in/x.webm", b"\x9d\x01\x2a", 3, "<HH", 16000, 16000)
    for kind in ("mp4", "mkv", "ts", "flv", "mpg"):
        ffmpeg("-probesize", 32, "-max_pixels", 10000, "-i", "in/x.h264", "-c", "copy", f"in/h264.{kind}")
    for path in Path("in").iterdir():
        assert "limit" in refusals(path)[path.name], path


def test_a_video_that_outgrows_the_limit_gives_its_earlier_frames():
    huge = huge_h264(16000)
    Path("growing.h264").write_bytes(Path("small.h264").read_bytes() * 30 + huge)
    done = run_capped("growing.h264")
    assert 260 < len(done.stdout.splitlines()) <= 270
    assert "limit" in errors_by_source(done.stderr)["growing.h264"]


def playlists(target, port):
    manifest = f"""<?xml version="1.0"?><MPD xmlns="urn:mpeg:dash:schema:mpd:2011" type="static"
        profiles="urn:mpeg:dash:profile:isoff-on-demand:2011" mediaPresentationDuration="PT1S"><Period>
        <AdaptationSet contentType="video"><Representation id="0" mimeType="video/mp4" bandwidth="1">
        <BaseURL>{target}</BaseURL></Representation></AdaptationSet></Period></MPD>"""
    return {
        "hls": f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{target}\n#EXT-X-ENDLIST\n",
        "concat": f"ffconcat version 1.0\nfile {target}\n",
        "dash": manifest,
        "sdp": f"v=0\nc=IN IP4 127.0.0.1\nm=video {port} RTP/AVP 96\na=rtpmap:96 H264/90000\n",
    }


def test_a_playlist_in_a_file_or_a_pipe_opens_nothing(site):
    server, host = web_camera(site)
    Path("in").mkdir()
    for number, target in enumerate([Path(video("secret.ts")).resolve(), f"http://{host}/secret.ts"]):
        for kind, text in playlists(target, server.server_port).items():
            # The last byte keeps it from passing for text.
            for extension in ("mp4", "jpg"):
                Path(f"in/{kind}{number}.{extension}").write_text(text + "\1")
    errors = refusals("in")
    assert ["playlist" in error for error in errors.values()] == [True] * 16
    piped = playlists("secret.ts", 0)["hls"].encode()
    assert "playlist" in error_of("run", "-m", "model.onnx", "-", input=piped)
    assert not server.requests


def test_a_playlist_on_a_server_opens_nothing_elsewhere(site):
    host, (other_server, other) = web_camera(site)[1], web_camera(site)
    video("secret.mp4")
    texts = playlists(f"http://{other}/secret.mp4", other_server.server_port)
    texts["nested"] = playlists("manifest.ts", 0)["hls"]
    texts["key"] = playlists(video("part.ts"), 0)["hls"].replace(
        "#EXTINF", f'#EXT-X-KEY:METHOD=AES-128,URI="http://{other}/key"\n#EXTINF'
    )
    Path("manifest.ts").write_text(texts["dash"])
    for name, text in texts.items():
        Path(f"{name}.m3u8").write_text(text)
    urls = [f"http://{host}/{name}.m3u8" for name in texts]
    watcher = site.watch("-m", colour_model(), *urls)
    watcher.wait_for(lambda: all(f"{url}: " in watcher.log() for url in urls))
    assert f"{host}/dash.m3u8: it is a playlist" in watcher.log()
    assert not watcher.lines()
    assert not other_server.requests


def test_a_playlist_may_name_mp4_parts_on_its_own_server(site):
    ffmpeg("-i", video(frames=10), "-hls_segment_type", "fmp4", "clip.m3u8")
    assert run(colour_model(), f"http://{web_camera(site)[1]}/clip.m3u8")[-1]["frame"] == 9


def test_a_name_is_no_pattern_and_a_movie_no_link():
    save("1.png", chart())
    assert len(run(colour_model(), save("%d.png", chart()), save("%d.avi", chart(), format="PNG"))) == 2

    # The movie keeps its index, and says that its frames are in another file.
    movie = bytearray(Path(video("secret.mov")).read_bytes())
    path = str(Path("secret.mov").resolve()).encode()
    path += bytes(len(path) % 2)
    alias = (
        b"\0\0\0\0"
        + bytes(10 + 28 + 12)
        + b"\x0asecret.mov".ljust(64, b"\0")
        + bytes(16)
        + b"\0\1\0\1"
        + bytes(16)
    )
    alias += struct.pack(">HH", 2, len(path)) + path + b"\xff\xff\0\0"
    entry = movie.index(b"dref") + 12
    for box in (b"moov", b"trak", b"mdia", b"minf", b"dinf", b"dref"):
        at = movie.rindex(box, 0, entry) - 4
        struct.pack_into(">I", movie, at, struct.unpack_from(">I", movie, at)[0] + len(alias) - 4)
    movie[entry : entry + 12] = struct.pack(">I", 8 + len(alias)) + b"alis" + alias
    start, end = movie.index(b"mdat") + 4, movie.rindex(b"moov") - 4
    movie[start:end] = bytes(end - start)
    Path("link.mov").write_bytes(movie)
    ffmpeg("-enable_drefs", 1, "-use_absolute_path", 1, "-i", "./link.mov", "-xerror", "followed.y4m")
    assert "no frames" in refusals("./link.mov")["link.mov"]
