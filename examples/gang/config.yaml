gangs: true
