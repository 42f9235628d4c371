# Other people's clients, which the tests of the server use as they are. Their own lists would replace the
# ml_dtypes that ONNX needs, so what they import is named here.
triton_client=(
  tritonclient==2.75.0 geventhttpclient==2.7.1 gevent==26.9.0 greenlet==3.3.2 python-rapidjson==1.26
  brotli==1.2.1 zope.event==6.2 zope.interface==8.7
)
deepstack_client=deepstack-python==0.9
web_framework=(fastapi==0.170.1 uvicorn==0.58.0)

install_clients() {
  pip_install pyyaml requests
  pip_install --no-deps "$@"
}

setup_clients() {
  once clients install_clients "${triton_client[@]}" "$deepstack_client"
}

# Ultralytics reaches a server through Triton's client, and stands behind FastAPI in the benchmark.
add_clients_to_peers() {
  "$deps/peers/bin/python" "${quiet_pip[@]}" install --no-deps "${triton_client[@]}"
  "$deps/peers/bin/python" "${quiet_pip[@]}" install --constraint "$versions" "${web_framework[@]}"
}

setup_peer_clients() {
  once peer-clients add_clients_to_peers "${triton_client[@]}" "${web_framework[@]}"
}
