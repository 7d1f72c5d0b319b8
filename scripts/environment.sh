# Sourced by bash: creates the environment of environment.yml on first use, and puts its tools in
# place. Set VGPU_ENV to use an environment that you made yourself.
#
# conda's own activation is left out on purpose. It exports CFLAGS, LDFLAGS and nvcc flags that
# would change the optimisation and link us against NVIDIA's stub libraries.

vgpu_root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
vgpu_cache=${XDG_CACHE_HOME:-$HOME/.cache}/vgpu

vgpu_install() {
  local prefix=$1 file=$2 tool
  export CONDA_PKGS_DIRS=$vgpu_cache/packages CONDA_REGISTER_ENVS=false
  if command -v micromamba >/dev/null; then
    micromamba create --yes --root-prefix "$vgpu_cache/mamba" --prefix "$prefix" --file "$file"
    return
  fi
  for tool in mamba conda; do
    if command -v $tool >/dev/null; then
      CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true $tool env create --prefix "$prefix" --file "$file"
      return
    fi
  done
  if ! python3 -m pip --version >/dev/null 2>&1; then
    echo "vgpu: error: set-up needs micromamba, mamba or conda, or else Python 3 with pip"
    return 1
  fi
  python3 -m pip install --quiet --upgrade --target "$vgpu_cache/rattler" py-rattler pyyaml &&
    PYTHONPATH=$vgpu_cache/rattler python3 "$vgpu_root/scripts/create_environment.py" \
      "$file" "$prefix" "$vgpu_cache/rattler-packages"
}

# An environment cannot be moved, so it is made in place and marked once it is whole.
vgpu_create() (
  local prefix=$1 file=$2
  mkdir -p "$vgpu_cache" && exec 9>"$vgpu_cache/lock" || exit
  flock --nonblock 9 || { echo "vgpu: waiting for another set-up to finish" && flock 9; } || exit
  [[ -e $prefix/.complete ]] && exit
  echo "vgpu: installing ${file#"$vgpu_root/"} in $prefix (once; up to 5 GB)"
  rm -rf "$prefix"
  vgpu_install "$prefix" "$file" && touch "$prefix/.complete"
)

# Prints where the environment of a conda file lies, after creating it if need be.
vgpu_environment() {
  local file=$vgpu_root/$1 prefix
  prefix=$vgpu_cache/env-$(sha256sum <"$file" | cut -c1-12)
  [[ -e $prefix/.complete ]] || vgpu_create "$prefix" "$file" </dev/null >&2 || return 2
  echo "$prefix"
}

vgpu_prefix=${VGPU_ENV:-$(vgpu_environment environment.yml)} || return 2

unset CFLAGS CPPFLAGS CXXFLAGS LDFLAGS NVCC_PREPEND_FLAGS NVCC_APPEND_FLAGS PYTHONHOME PYTHONPATH
export PATH=$vgpu_prefix/bin:$PATH CMAKE_PREFIX_PATH=$vgpu_prefix PYTHONNOUSERSITE=1
export CC=$vgpu_prefix/bin/x86_64-conda-linux-gnu-gcc CXX=$vgpu_prefix/bin/x86_64-conda-linux-gnu-g++
export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_DIR=${CCACHE_DIR:-$vgpu_cache/ccache}
export CCACHE_BASEDIR=${CCACHE_BASEDIR:-$vgpu_root}
