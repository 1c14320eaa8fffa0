drift: {env: {id: "drift:Drift-v0", step_limit: 4}, source: {kind: file, path: plain.hdf5}}
again: {env: hopper, source: {kind: file, path: plain.hdf5, reread: true}}
twice: {env: hopper, source: {kind: file, path: plain.hdf5, reread: 2}}
