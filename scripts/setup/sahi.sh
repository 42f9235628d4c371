# SAHI, which tiles are compared with. It joins the peers; its own list would bring another OpenCV.
make_sahi() {
  say "installing SAHI"
  "$deps/peers/bin/python" "${quiet_pip[@]}" install --constraint "$versions" --no-deps sahi==0.12.8 tqdm==4.70.2
}
