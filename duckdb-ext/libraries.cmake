# Gives the targets OpenSSL::Crypto and OpenSSL::SSL, and installs the libraries of libraries.toml with their licences.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS libraries.toml "${ROOT}/scripts/build/fetch_libraries.py")

# Sets FOLDER. The copy in the build folder lets an extension be loaded from there.
function(ship_library name)
  execute_process(COMMAND "${Python_EXECUTABLE}" "${ROOT}/scripts/build/fetch_libraries.py" ${name}
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  file(GLOB libraries "${folder}/lib/*")
  file(COPY ${libraries} DESTINATION "${CMAKE_CURRENT_BINARY_DIR}")
  install(PROGRAMS ${libraries} DESTINATION ${SHARE})
  install(FILES "${folder}/LICENSE.${name}" DESTINATION ${SHARE})
  set(FOLDER "${folder}" PARENT_SCOPE)
endfunction()

function(import_openssl target library)
  add_library(${target} SHARED IMPORTED)
  set_target_properties(${target} PROPERTIES IMPORTED_LOCATION "${FOLDER}/lib/${library}" IMPORTED_SONAME ${library}
    INTERFACE_INCLUDE_DIRECTORIES "${FOLDER}/include" INTERFACE_COMPILE_OPTIONS -includerenamed_openssl.h)
endfunction()

if(DUCKSEAL_SYSTEM_OPENSSL OR DUCKSEAL_FUZZ)
  find_package(OpenSSL 3.0 QUIET)
  if(NOT OpenSSL_FOUND)
    message(FATAL_ERROR "OpenSSL's headers are missing. Run: sudo apt-get install libssl-dev")
  endif()
else()
  ship_library(openssl)
  import_openssl(OpenSSL::Crypto libduckseal_crypto.so)
  import_openssl(OpenSSL::SSL libduckseal_ssl.so)
  # They are found beside our own binaries, in which no path of the build may stand.
  set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
  set(CMAKE_INSTALL_RPATH "$ORIGIN")
endif()

if(NOT DUCKSEAL_FUZZ)
  ship_library(jemalloc)
  ship_library(mimalloc)
endif()
