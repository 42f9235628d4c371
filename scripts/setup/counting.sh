# supervision, and what it and Ultralytics' ByteTrack need beside the other peers. Their own lists would bring
# what only their videos need.
make_counting_peers() {
  say "installing supervision"
  "$deps/peers/bin/python" "${quiet_pip[@]}" install --constraint "$versions" --no-deps \
    supervision==0.34.3 defusedxml==0.7.1 lap==0.5.13 pydeprecate==0.16.0 scipy==1.18.1 tqdm
}

setup_counting() {
  setup_peers
  once counting make_counting_peers
}
