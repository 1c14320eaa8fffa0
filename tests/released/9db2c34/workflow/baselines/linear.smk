#| label: Linear
rule linear:
    input:
        dataset=baseline.dataset,
    output:
        policy=baseline.output,
    run:
        import h5py, numpy, onnx, onnx.parser

        with h5py.File(input.dataset) as file:
            weights = numpy.linalg.lstsq(file["observations"][:], file["actions"][:])[0]
        policy = onnx.parser.parse_model(
            '<ir_version: 8, opset_import: ["": 17]> '
            "linear (float[1, 45] x) => (float[1, 24] y) {y = MatMul(x, w)}"
        )
        policy.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
        onnx.save(policy, output.policy)
