description: Predators and prey over two cycles
coordinates: {t: [0, 12]}
fields: [hares, lynx]
equations:
  prey: hares_t = hares*(1 - lynx/20)
  predators: lynx_t = lynx*(hares/300 - 1)
conditions:
  initial: [hares = 450, lynx = 12]
reference: solver
