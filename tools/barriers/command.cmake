if(TARGET tessera-trial)
  add_dependencies(tessera_cli tessera-trial)
endif()
