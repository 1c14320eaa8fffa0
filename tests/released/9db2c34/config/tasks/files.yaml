plain: {env: hopper, source: {kind: file, path: plain.hdf5}}
wide: {env: hopper, source: {kind: file, path: wide.hdf5}}
