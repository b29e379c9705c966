# Your own torch.nn.Module, or modified_mlp or piratenet. Any other key is an argument of it.
name: module
target: null        # FILE:CLASS, built as CLASS(inputs, outputs); or modified_mlp or piratenet
scale_inputs: true  # map the inputs to [-1, 1]
scale_fields: true  # make each field of order one
