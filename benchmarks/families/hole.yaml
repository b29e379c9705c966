description: Flow past a post of any size, anywhere in a channel
coordinates: {x: [-2, 2], y: [-1, 1]}
fields: [u]
parameters: {r: 0.3, c: 0}
vary: {r: [0.15, 0.5], c: [-1, 1]}
shapes: {post: {disk: {center: [c, 0], radius: r}}}
definitions: {flow: (x - c)*(1 + r^2/((x - c)^2 + y^2))}
domain: box - post
equations: {potential: lap(u) = 0}
conditions: {post: dn(u) = 0, rest: u = flow}
outputs: {speed: "u_x(c, r)"}
exact: {u: flow}
