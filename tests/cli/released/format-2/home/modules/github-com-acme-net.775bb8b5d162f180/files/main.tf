# on main
