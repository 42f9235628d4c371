# MkDocs, in an environment of its own.
make_docs() {
  say "installing $*"
  python3 -m venv --clear "$deps/docs"
  "$deps/docs/bin/python" "${quiet_pip[@]}" install "$@"
}

setup_docs() {
  once docs make_docs mkdocs==1.6.1 mkdocs-material==9.8.3 markdown==3.11.5 pymdown-extensions==14.1
}
